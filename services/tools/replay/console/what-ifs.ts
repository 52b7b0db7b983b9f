import type { Period, QueryParameters, QueryResult, Reply } from "../../../../shared/console/contract.ts";
import { pageOf, wantedFromMs } from "../../../../shared/console/history.ts";
import { cutArchive } from "../../../../shared/log/archive-range.ts";
import type { Head } from "../../../../shared/log/log.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { caveats } from "../what-if/caveats.ts";
import type { Difference } from "../what-if/fates.ts";
import { type Overrides, parsePolicies } from "../what-if/policies.ts";
import { replayUnder, type WhatIf } from "../what-if/what-if.ts";
import { Job } from "./job.ts";
import type { Source } from "./reading.ts";

const PAGE_SIZE = 50;
const RESULTS_KEPT = 4;
const ORDER = ["lost", "saved", "unknown", undefined];

function answerOf(result: WhatIf, period: Period, page: number | undefined): QueryResult<"what-if"> {
  const { differences = [], matchesSaved = 0, matchesLost = 0, unknown = 0 } = result.outcomes[0] ?? {};
  const row = ({ gameServer: name, namespace, node, match, recorded, replayed, details }: Difference) => ({
    ...{ name, namespace, node, match },
    recorded: { state: recorded, ...details.recorded },
    replayed: { state: replayed, ...details.replayed },
  });
  const sorted = differences.toSorted((a, b) => ORDER.indexOf(a.match) - ORDER.indexOf(b.match));
  const counts = { matchesSaved, matchesLost, unknown };
  return {
    period,
    evidenceEndMs: result.endMs,
    ...counts,
    caveats: caveats(result),
    differences: pageOf(sorted, page, PAGE_SIZE, row),
  };
}

/** Runs one what-if at a time, since each holds copies of every server, and keeps the last few results. */
export class WhatIfs {
  readonly #source: Source;
  readonly #jobs = new Map<string, { job: Job<WhatIf>; period: Period; startedMs: number }>();

  constructor(source: Source) {
    this.#source = source;
  }

  async ask(head: Head, question: QueryParameters<"what-if">): Promise<Reply<"what-if">> {
    const { page, set, ...when } = question;
    const [policy = {}, another] = parsePolicies(set.split(" ").filter(Boolean));
    if (another) throw new UserError("give each setting one value; `matchyard replay --set` sweeps several");
    const key = JSON.stringify([head.logId, when, policy]);
    const run = this.#jobs.get(key) ?? this.#start(key, head, question, policy);
    if (!run) return { progress: 0 };
    const result = await run.job.wait().catch((error: unknown) => {
      this.#jobs.delete(key);
      throw error;
    });
    if (!result) return { progress: run.job.progress };
    // Evidence that reaches the present is longer next time.
    if (result.endMs >= run.startedMs) this.#jobs.delete(key);
    return { answer: answerOf(result, run.period, page) };
  }

  #start(key: string, head: Head, question: QueryParameters<"what-if">, policy: Overrides) {
    if ([...this.#jobs.values()].some(({ job }) => job.isWanted)) return undefined;
    for (const [old, { job }] of this.#jobs) {
      if (job.settled && this.#jobs.size < RESULTS_KEPT) continue;
      job.cancel();
      this.#jobs.delete(old);
    }
    const atMs = Math.min(question.at ?? question.to ?? head.nowMs, head.nowMs);
    const period = { fromMs: Math.min(wantedFromMs(question, head.nowMs), atMs), toMs: atMs, atMs };
    const { log, snapshots, clock } = this.#source;
    const job = new Job<WhatIf>(clock, async (job) => {
      const base = await snapshots.baseFor(head, { timeMs: period.fromMs - 1 });
      const archive = await cutArchive(log, { head, base, since: { timeMs: period.fromMs }, until: {} }, job.signal);
      const records = job.paced(archive.records, base.position, head.position);
      return replayUnder({ ...archive, records }, [policy], { until: { timeMs: atMs }, settles: true });
    });
    const run = { job, period, startedMs: head.nowMs };
    this.#jobs.set(key, run);
    return run;
  }
}
