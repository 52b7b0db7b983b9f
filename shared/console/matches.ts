// The matches of a history, as the api's /v1/matches lists them. A post-mortem file has no api to ask. The
// domain's own filter is not used, because it would bring its schemas into the page.
import { matchesLabels, parseSelector } from "../agones/selectors.ts";
import type { MatchPage, MatchView } from "../domain/match-view.ts";
import type { ConsoleHistory, MatchEnding, ServerHistory } from "./history.ts";
import { serverAt } from "./history.ts";

/** The parameters of /v1/matches. Times are in RFC 3339. */
export type MatchQuestion = Partial<
  Record<"namespace" | "labelSelector" | "fleet" | "node" | "outcome" | "since" | "until" | "continue", string>
> & { limit: number };

interface Match {
  server: ServerHistory;
  startedMs: number;
  /** Infinity while it runs. */
  endedMs: number;
  ending?: MatchEnding;
  labels: Record<string, string>;
}

function matchesOn(server: ServerHistory, endMs: number): Match[] {
  const { matches: ended = [] } = server;
  const matches = ended.map(
    ([endedMs, startedMs, ending, labels = server.labels]): Match => ({ server, startedMs, endedMs, ending, labels }),
  );
  const { phase, sinceMs = 0 } = serverAt(server, endMs);
  if (phase !== "Allocated") return matches;
  // A match may start in the instant in which the last one ended, and the server's phase then shows no change.
  const startedMs = Math.max(sinceMs, ended.at(-1)?.[0] ?? 0);
  return [...matches, { server, startedMs, endedMs: Infinity, labels: server.labels }];
}

function viewOf({ server, startedMs, endedMs, ending, labels }: Match, endMs: number): MatchView {
  const { namespace, name, uid, fleet, node, revision } = server;
  return {
    namespace,
    server: name,
    uid,
    fleet,
    node,
    ...(ending ?? { outcome: "Running", revision }),
    started: new Date(startedMs).toISOString(),
    ended: ending && new Date(endedMs).toISOString(),
    lengthSeconds: (Math.min(endedMs, endMs) - startedMs) / 1_000,
    labels,
  };
}

/** Running matches come first, and then those that ended last. */
export function matchesIn({ servers, endMs }: ConsoleHistory, question: MatchQuestion): MatchPage {
  const selector = parseSelector(question.labelSelector ?? "");
  const sinceMs = question.since ? Date.parse(question.since) : -Infinity;
  const untilMs = question.until ? Date.parse(question.until) : Infinity;
  const allows = (field: "namespace" | "fleet" | "node" | "outcome", value: string | undefined) =>
    question[field] === undefined || question[field] === value;
  const found = servers
    .filter(
      ({ namespace, fleet, node }) => allows("namespace", namespace) && allows("fleet", fleet) && allows("node", node),
    )
    .flatMap((server) => matchesOn(server, endMs))
    .filter(({ startedMs, endedMs }) => endedMs >= sinceMs && startedMs <= untilMs)
    .filter(({ ending, labels }) => allows("outcome", ending?.outcome ?? "Running") && matchesLabels(selector, labels))
    .sort((a, b) => (a.endedMs === b.endedMs ? b.startedMs - a.startedMs : b.endedMs - a.endedMs));
  const first = Number(question.continue) || 0;
  const next = first + question.limit;
  return {
    items: found.slice(first, next).map((match) => viewOf(match, endMs)),
    continue: next < found.length ? String(next) : undefined,
  };
}
