// A match, running or ended, and how users see it.
import { z } from "zod";
import type { StringMap } from "../agones/specs.ts";
import { compareText } from "../support/records.ts";
import type { GameServer } from "./entities.ts";
import { isInMatch, type MatchEnded, type MatchOutcome, matchOf } from "./matches.ts";
import type { StateView } from "./state.ts";

export const MATCH_OUTCOMES = ["Running", "Finished", "CutShort"] as const satisfies MatchOutcome[];

export const matchViewSchema = z.strictObject({
  namespace: z.string(),
  server: z.string().describe("The game server's name."),
  uid: z.string().describe("The game server's UID. One server can host several matches in turn."),
  outcome: z.enum(MATCH_OUTCOMES),
  reason: z.string().optional().describe("What ended it."),
  causedByBuild: z.literal(true).optional().describe("A canary counts it as lost."),
  fleet: z.string().optional(),
  revision: z.int().optional().describe("The revision of the fleet's template."),
  node: z.string().optional(),
  started: z.iso.datetime(),
  ended: z.iso.datetime().optional(),
  lengthSeconds: z.number().describe("For a running match, its length so far."),
  labels: z.record(z.string(), z.string()).describe("The server's labels when the match ended, or now if it runs."),
});
export type MatchView = z.infer<typeof matchViewSchema>;

export const MAX_PAGE_MATCHES = 1_000;

export const matchPageSchema = z.strictObject({
  items: z.array(matchViewSchema).describe("Running matches first, and then the most recently ended first."),
  continue: z.string().optional().describe("Present if there may be more, even after a page that is not full."),
});
export type MatchPage = z.infer<typeof matchPageSchema>;

export interface Match extends Omit<MatchView, "started" | "ended" | "lengthSeconds" | "labels"> {
  startedMs: number;
  endedMs?: number;
  labels: StringMap;
}

export interface EndedMatch extends Match {
  endedMs: number;
  /** The record that ended it. */
  position: number;
  /** Its place among the matches that this record ended, from 0. */
  index: number;
}

type MatchFacts = Omit<MatchEnded, "type" | "entity" | "outcome" | "reason" | "lengthMs"> &
  Pick<Match, "outcome" | "reason">;

export function matchOn({ namespace, name, labels }: GameServer, facts: MatchFacts): Match {
  const { uid, outcome, reason, causedByBuild, fleet, revision, nodeName: node, startedMs } = facts;
  return { namespace, server: name, uid, outcome, reason, causedByBuild, fleet, revision, node, startedMs, labels };
}

export function* runningMatches(state: StateView): Generator<Match> {
  for (const server of state.all("gs")) {
    if (isInMatch(server)) yield matchOn(server, { outcome: "Running", ...matchOf(state, server) });
  }
}

export type MatchStart = Pick<Match, "startedMs" | "uid">;

/** The order of running matches. It uses only what stays the same when a match ends. */
export const latestStartFirst = (a: MatchStart, b: MatchStart): number =>
  b.startedMs - a.startedMs || compareText(a.uid, b.uid);

const BYTES_WITHOUT_LABELS = 250;
const BYTES_AROUND_LABEL = 6;

/** About the length of its JSON. One server's labels can take megabytes, so a count of matches bounds nothing. */
export function matchBytes({ labels }: Match): number {
  let bytes = BYTES_WITHOUT_LABELS;
  for (const key in labels) bytes += key.length + (labels[key]?.length ?? 0) + BYTES_AROUND_LABEL;
  return bytes;
}

export function matchView(match: Match, nowMs: number): MatchView {
  const { namespace, server, uid, outcome, reason, causedByBuild, fleet, revision, node, startedMs, endedMs } = match;
  return {
    namespace,
    server,
    uid,
    outcome,
    reason,
    causedByBuild,
    fleet,
    revision,
    node,
    started: new Date(startedMs).toISOString(),
    ended: endedMs === undefined ? undefined : new Date(endedMs).toISOString(),
    lengthSeconds: Math.max(0, (endedMs ?? nowMs) - startedMs) / 1000,
    labels: match.labels,
  };
}
