// Writes shared/agones/probe-games.ts, so that checking a manifest needs gamedig's names and not gamedig.
// After an upgrade of gamedig, read its protocols again, and run `node dist/infra/generate/probe-games.js`.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { games, protocols } from "gamedig";

/** These count players by asking the game alone, on the port that they are given, and need no password. */
const DIRECT_PROTOCOLS = `armagetron ase assettocorsa battlefield buildandshoot cs2d dayz doom3 eco eldewrito ffow fivem
  gamespy1 gamespy2 gamespy3 goldsrc gtasao hexen2 jc2mp kspdmp mafia2mp mafia2online minecraft minecraftbedrock
  minecraftvanilla mumble mumbleping openttd quake1 quake2 quake3 rfactor samp savage2 sdtd soldat starmade starsiege
  toxikk tribes1 unreal2 ut3 valve vcmp ventrilo warsow xonotic`.split(/\s+/);

const LINE_LENGTH = 112;

interface Game {
  options: { protocol: string; port?: number; port_query?: number; port_query_offset?: number | number[] };
  extra?: { old_id?: string };
}

function wrap(words: string[]): string {
  const lines = words.join(" ").match(new RegExp(`\\S.{0,${LINE_LENGTH}}(?= |$)`, "g")) ?? [];
  return `\`\n${lines.map((line) => `  ${line}\n`).join("")}\``;
}

export function probeGamesSource(): string {
  const all = Object.entries(games as unknown as Record<string, Game>);
  const former = all.flatMap(([, game]): [string, Game][] => (game.extra?.old_id ? [[game.extra.old_id, game]] : []));
  const plain = Object.keys(protocols).map((protocol): [string, Game] => [protocol, { options: { protocol } }]);
  // Of two with one name, the later wins. As in gamedig, that is the game.
  const named = [...new Map([...former, ...plain, ...all])].sort(([a], [b]) => (a < b ? -1 : 1));
  const namesWhere = (test: (options: Game["options"]) => boolean) =>
    named.filter(([, { options }]) => test(options)).map(([name]) => name);
  const isDirect = ({ protocol }: Game["options"]) => DIRECT_PROTOCOLS.includes(protocol);
  const hasQueryPort = ({ port, port_query = port, port_query_offset }: Game["options"]) =>
    Boolean(port_query_offset) || (port !== undefined && port_query !== port);
  const groups = DIRECT_PROTOCOLS.map(
    (name) => `${name}:${namesWhere(({ protocol }) => protocol === name).join(" ")};`,
  );
  return `// Written by infra/generate/probe-games.ts, from gamedig's list of games.

/** Each protocol that a probe may use, and the names that stand for it. */
export const NAMES_BY_PROTOCOL = ${wrap(groups)};

/** Games that usually answer queries on another port than the one that players use. */
export const NAMES_WITH_QUERY_PORT = ${wrap(namesWhere((options) => isDirect(options) && hasQueryPort(options)))};

/** Games that gamedig can query only through another service, or with a login. */
export const REFUSED_NAMES = ${wrap(namesWhere((options) => !isDirect(options)))};
`;
}

// The path is relative to the built file, under dist/.
if (process.argv[1] === fileURLToPath(import.meta.url)) {
  writeFileSync(new URL("../../../shared/agones/probe-games.ts", import.meta.url), probeGamesSource());
}
