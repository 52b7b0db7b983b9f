// What the value of the probe annotation stands for.
import { quote } from "../support/quote.ts";
import { closestMatch } from "../support/suggest.ts";
import { PORT_PROBE, TEEWORLDS_PROBE } from "./names.ts";
import { NAMES_BY_PROTOCOL, NAMES_WITH_QUERY_PORT, REFUSED_NAMES } from "./probe-games.ts";

/** Our own two probes, and the spellings that gamedig lacks. */
const OWN_NAMES = `${PORT_PROBE}:${PORT_PROBE} tcp udp; ${TEEWORLDS_PROBE}:${TEEWORLDS_PROBE};
  valve:a2s source steam cs2 gmod; quake3:q3 ioquake3; minecraftvanilla:minecraftjava; minecraftbedrock:bedrock;`;

const wordsOf = (text: string): string[] => text.trim().split(/\s+/);

const groupsOf = (text: string) =>
  [...text.matchAll(/(\w+):([^;]*);/g)].map(([, protocol = "", names = ""]) => ({ protocol, names: wordsOf(names) }));

const GAMEDIG_GROUPS = groupsOf(NAMES_BY_PROTOCOL);

/** The commonest come first, since the first of two equally close names is the one suggested. */
const PROTOCOLS = new Map([
  ...[...groupsOf(OWN_NAMES), ...GAMEDIG_GROUPS].flatMap(({ protocol, names }) =>
    names.map((name): [string, string] => [name, protocol]),
  ),
  // This is gamedig's way to name a protocol, where a game has the same name.
  ...GAMEDIG_GROUPS.map(({ protocol }): [string, string] => [`protocol${protocol}`, protocol]),
]);

/** `Quake 3`, `quake-3` and `quake3` are one name. */
const normalize = (name: string): string => name.toLowerCase().replace(/[\s_:.-]/g, "");

export const protocolNamed = (name: string): string | undefined => PROTOCOLS.get(normalize(name));

export const usuallyHasQueryPort = (name: string): boolean => wordsOf(NAMES_WITH_QUERY_PORT).includes(normalize(name));

/** For a name that has no protocol. */
export function whyNoProbe(name: string): string {
  const normalized = normalize(name);
  if (wordsOf(REFUSED_NAMES).includes(normalized.replace(/^protocol/, ""))) {
    return `${quote(name)} can be queried only through another service or with a login; use "${PORT_PROBE}"`;
  }
  const meant = closestMatch(normalized, [...PROTOCOLS.keys()]);
  const hint = meant
    ? `did you mean ${quote(meant)}?`
    : `use "${PORT_PROBE}", a protocol such as "a2s", "quake3", "minecraft" or "teeworlds", or a game id of gamedig`;
  return `unknown probe ${quote(name)}; ${hint}`;
}
