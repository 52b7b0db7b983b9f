// The format level says what may be written to a log, so that two releases can share one. docs/upgrades.md explains it.

/** For each level from 1, the first release that reads it. */
const RELEASES = ["0.1.0", "0.2.0"];

export const NEWEST_LEVEL = RELEASES.length;

export const releaseFor = (level: number): string | undefined => RELEASES[level - 1];
