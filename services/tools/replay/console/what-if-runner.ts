import type { Period, QueryParameters, QueryResult, Reply } from "../../../../shared/console/contract.ts";
import { pageOf, requestedFromMs } from "../../../../shared/console/history.ts";
import { cutArchive } from "../../../../shared/log/archive-range.ts";
import type { Head } from "../../../../shared/log/log.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import type { ServerDifference } from "../what-if/divergences.ts";
import { type Overrides, parsePolicies } from "../what-if/policies.ts";
import { caveats, replayUnder, type WhatIfResult } from "../what-if/what-if.ts";
import { BackgroundRead } from "./background-read.ts";
import type { LogSource } from "./history-window.ts";

const PAGE_SIZE = 50;
const RESULTS_KEPT = 4;
/** Differences are listed by what happens to their match, the worst first. */
const MATCH_ORDER = ["lost", "saved", "unknown", undefined];

function toQueryResult(result: WhatIfResult, period: Period, page: number | undefined): QueryResult<"what-if"> {
  const { differences = [], matchesSaved = 0, matchesLost = 0, unknown = 0 } = result.outcomes[0] ?? {};
  const toRow = ({ gameServer: name, namespace, node, match, recorded, replayed, details }: ServerDifference) => ({
    name,
    namespace,
    node,
    match,
    recorded: { state: recorded, ...details.recorded },
    replayed: { state: replayed, ...details.replayed },
  });
  const sorted = differences.toSorted((a, b) => MATCH_ORDER.indexOf(a.match) - MATCH_ORDER.indexOf(b.match));
  return {
    period,
    evidenceEndMs: result.endMs,
    matchesSaved,
    matchesLost,
    unknown,
    caveats: caveats(result),
    differences: pageOf(sorted, page, PAGE_SIZE, toRow),
  };
}

interface WhatIfRun {
  read: BackgroundRead<WhatIfResult>;
  period: Period;
  startedMs: number;
}

/** Runs one what-if at a time, since each holds copies of every server, and keeps the last few results. */
export class WhatIfRunner {
  readonly #source: LogSource;
  readonly #runs = new Map<string, WhatIfRun>();

  constructor(source: LogSource) {
    this.#source = source;
  }

  async ask(head: Head, question: QueryParameters<"what-if">): Promise<Reply<"what-if">> {
    const { page, set, ...timeParameters } = question;
    const [policy = {}, secondPolicy] = parsePolicies(set.split(" ").filter(Boolean));
    if (secondPolicy) throw new UserError("give each setting one value; `matchyard replay --set` sweeps several");
    const key = JSON.stringify([head.logId, timeParameters, policy]);
    const run = this.#runs.get(key) ?? this.#start(key, head, question, policy);
    if (!run) return { progress: 0 };
    const result = await run.read.wait().catch((error: unknown) => {
      this.#runs.delete(key);
      throw error;
    });
    if (!result) return { progress: run.read.progress };
    // A result whose evidence reaches the present is not kept, because there will be more evidence next time.
    if (result.endMs >= run.startedMs) this.#runs.delete(key);
    return { answer: toQueryResult(result, run.period, page) };
  }

  /** Returns undefined while someone waits for another what-if. */
  #start(key: string, head: Head, question: QueryParameters<"what-if">, policy: Overrides): WhatIfRun | undefined {
    if ([...this.#runs.values()].some(({ read }) => read.isWanted)) return undefined;
    for (const [oldKey, { read }] of this.#runs) {
      if (read.settled && this.#runs.size < RESULTS_KEPT) continue;
      read.cancel();
      this.#runs.delete(oldKey);
    }
    const atMs = Math.min(question.at ?? question.to ?? head.nowMs, head.nowMs);
    const period = { fromMs: Math.min(requestedFromMs(question, head.nowMs), atMs), toMs: atMs, atMs };
    const { log, snapshots, clock } = this.#source;
    const read = new BackgroundRead<WhatIfResult>(clock, async (read) => {
      const base = await snapshots.baseFor(head, { timeMs: period.fromMs - 1 });
      const archive = await cutArchive(log, { head, base, since: { timeMs: period.fromMs }, until: {} }, read.signal);
      const records = read.track(archive.records, base.position, head.position);
      return replayUnder({ ...archive, records }, [policy], { until: { timeMs: atMs }, followsOpenSuspicions: true });
    });
    const run = { read, period, startedMs: head.nowMs };
    this.#runs.set(key, run);
    return run;
  }
}
