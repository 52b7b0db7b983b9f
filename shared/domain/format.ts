// The format level says what may be written to a log, so that two releases can share one. docs/how-to/upgrades.md explains it.

/** For each level from 1, the first release that reads it. */
const RELEASES = ["0.1.0", "0.2.0"];

export const NEWEST_LEVEL = RELEASES.length;

/** From this level on, a record counts only if the stream stamps it close to the time of its decision. */
export const EXPIRY_LEVEL = 2;

/** From this level on, the log holds the ends of matches, the revisions of templates, and crash loops. */
export const MATCH_LEVEL = 2;

/** From this level on, the log holds the requests that found no server, and fleets keep count of their demand. */
export const DEMAND_LEVEL = 2;

/** From this level on, a server remembers the probe that it was created with, and the probe's reports are logged. */
export const PROBE_LEVEL = 2;

export const releaseFor = (level: number): string | undefined => RELEASES[level - 1];

/** What a feature says on a log whose level is too low for it. */
export const needsLevel = (feature: string, level: number): string =>
  `${feature} needs format level ${level}; once every service is upgraded, run \`matchyard format raise\``;
