// Makes one attempt to allocate a server, by committing the allocation rule through the writer. Around the rule, it
// keeps the search within a budget, lets earlier waiters go first, and spreads its picks while allocators collide.
import { randomUUID } from "node:crypto";
import type { GameServer } from "../../shared/domain/entities.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { Decision, DecisionContext, Rule } from "../../shared/domain/rule.ts";
import type { StateView } from "../../shared/domain/state.ts";
import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";
import type { FoldedRecord } from "../../shared/log/fold.ts";
import type { CommitOutcome } from "../../shared/log/writer.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import type { CancelSignal } from "../../shared/support/async.ts";
import { Random } from "../../shared/support/random.ts";
import { type AllocationResult, allocate, decideAllocation, SPREAD_PER_CALL } from "./rules/allocate.ts";
import { explainNoCapacity } from "./rules/explain-no-capacity.ts";
import { allocateOnce, decideAllocationOnce, type EarlierKeyUse, type KeyUse } from "./rules/idempotency.ts";
import type { AllocationInput } from "./rules/input.ts";
import { type ScanResult, scanForShortlist } from "./rules/scan.ts";
import { StepBudget } from "./rules/step-budget.ts";
import { BackgroundTasks, STEPS_PER_SEARCH, TurnBudget, type UnfinishedSearch } from "./time-sharing.ts";
import type { QueueEntry, WaitQueue } from "./wait-queue.ts";

const MAX_SCANS = 1_000;
const SCAN_TIMEOUT_MS = 30_000;
/** The budget for finding out whether an earlier waiter should have the server. */
const STEPS_TO_CHECK_WAITERS = 30_000;
/** A shortlist that takes too long to search is divided by this. */
const SHORTLIST_DIVISOR = 8;
/** How long after a collision the allocators count as contending. */
export const CONTENTION_MS = 1_000;

export interface AttemptRequest {
  input: AllocationInput;
  /** Undefined if the request has no idempotency key. */
  use: KeyUse | undefined;
  signal: CancelSignal;
}

/** With `behindWaiter`, a server was found, but an earlier waiter should have it. */
type CommitResult = AllocationResult | EarlierKeyUse | { is: "behindWaiter"; waiter: QueueEntry };

interface AttemptOutcome extends CommitOutcome<CommitResult | { is: "tooMuchWork" }> {
  /** What the attempt spent on scans in the background. */
  scanSteps: number;
}

const callerLeftError = () => new RpcError(Code.DeadlineExceeded, "the caller left; no server was taken");
export const stoppingError = () => new UnavailableError("the allocator is stopping; no server was taken");

export class AllocationCommitter {
  readonly contention = new ContentionDetector();
  isStopping = false;
  readonly #context: ServiceContext;
  readonly #queue: WaitQueue;
  readonly #turnBudget: TurnBudget;
  readonly #background: BackgroundTasks;
  #commitsInFlight = 0;

  constructor(context: ServiceContext, queue: WaitQueue) {
    this.#context = context;
    this.#queue = queue;
    this.#turnBudget = new TurnBudget(context.clock);
    this.#background = new BackgroundTasks(context.clock);
  }

  async attempt(request: AttemptRequest, entry: QueueEntry): Promise<AttemptOutcome> {
    const scanBudget = new StepBudget();
    let deadlineMs: number | undefined;
    for (;;) {
      const { result, changes, position } = await this.#commit(request, entry);
      if (result.is === "later") continue;
      entry.needsScan = result.is === "tooLong";
      if (result.is !== "tooLong") return { result, changes, position, scanSteps: scanBudget.spent };

      deadlineMs ??= this.#context.clock.monotonic() + SCAN_TIMEOUT_MS;
      const scan = await this.#scan(request, scanBudget, deadlineMs);
      // The rule runs even if the scan found nothing, since the request's key may have been answered meanwhile.
      const shortlist = scan.is === "shortlist" ? scan.among : [];
      const outcome = await this.#commitFromShortlist(request, entry, shortlist);
      if (outcome.result.is !== "noCapacity") return { ...outcome, scanSteps: scanBudget.spent };
      // This reports the position from before the scan, because the scan may have missed any later change.
      if (scan.is !== "shortlist") return { result: scan, changes, position, scanSteps: scanBudget.spent };
      // No server on the shortlist is still to be had, so the search starts again.
    }
  }

  /** Says why no server matched. If this turn has no time left for that, it is done as a background task. */
  async explainNoCapacity(input: AllocationInput): Promise<string> {
    const explain = (budget: StepBudget) => explainNoCapacity(this.#context.reader.state, input, budget);
    if (this.#turnBudget.allowsLongSearch) return this.#turnBudget.charge(STEPS_PER_SEARCH, explain);
    const budget = new StepBudget(STEPS_PER_SEARCH);
    const singleSlice: Iterator<void, string> = { next: () => ({ done: true, value: explain(budget) }) };
    return this.#background.run(singleSlice, budget);
  }

  #scan({ input, signal }: AttemptRequest, budget: StepBudget, deadlineMs: number): Promise<ScanResult> {
    const { reader, clock } = this.#context;
    if (this.#background.size >= MAX_SCANS) throw new OverloadedError(`${MAX_SCANS} long searches are under way`);
    const slices = scanForShortlist(reader.state, input, new Random(randomUUID()), budget);
    return this.#background.run(slices, budget, () => {
      if (signal.aborted) throw callerLeftError();
      if (this.isStopping) throw stoppingError();
      if (clock.monotonic() >= deadlineMs) {
        throw new OverloadedError(`the search was not finished in ${SCAN_TIMEOUT_MS} ms; no server was taken`);
      }
    });
  }

  async #commitFromShortlist(
    request: AttemptRequest,
    entry: QueueEntry,
    shortlist: EntityKey[],
  ): Promise<CommitOutcome<CommitResult>> {
    let among = shortlist;
    for (;;) {
      // A single server needs no limit, since the work on it is bounded by its size and that of the request.
      const maxSteps = among.length > 1 ? STEPS_PER_SEARCH : Infinity;
      const input = { ...request.input, among };
      const { result, ...outcome } = await this.#commit({ ...request, input }, entry, maxSteps);
      if (result.is === "later") continue;
      if (result.is !== "tooLong") return { result, ...outcome };
      among = among.slice(0, Math.ceil(among.length / SHORTLIST_DIVISOR));
    }
  }

  async #commit({ input, use, signal }: AttemptRequest, entry: QueueEntry, maxSteps?: number) {
    const { writer, clock } = this.#context;
    const runSearch = this.#turnBudget.searchRunner(maxSteps);
    let lostRaces = 0;
    const withBudgetAndQueue = <Input>(
      rule: Rule<Input, unknown>,
      decide: (state: StateView, input: Input, context: DecisionContext, budget: StepBudget) => Decision<CommitResult>,
    ): Rule<Input, CommitResult | UnfinishedSearch> => ({
      ...rule,
      decide: (state, ruleInput, context) => {
        lostRaces = context.attempt;
        entry.servedAtPosition = undefined;
        const decision = runSearch((budget) => decide(state, ruleInput, context, budget));
        const isUnfinished = "is" in decision;
        return isUnfinished ? { events: [], result: decision } : this.#yieldToEarlierWaiter(state, decision, entry);
      },
    });

    this.#commitsInFlight += 1;
    const isContended = this.contention.isContended(clock.monotonic());
    const ruleInput = isContended ? { ...input, spread: this.#commitsInFlight * SPREAD_PER_CALL } : input;
    try {
      if (!use) return await writer.commit(withBudgetAndQueue(allocate, decideAllocation), ruleInput, { signal });
      const rule = withBudgetAndQueue(allocateOnce, decideAllocationOnce);
      return await writer.commit(rule, { ...ruleInput, use }, { signal });
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      if (signal.aborted) throw callerLeftError();
      const ranOutOfTimeInRaces = lostRaces > 0 && !writer.notReadyReason && !this.isStopping;
      if (!ranOutOfTimeInRaces) throw error;
      const message = `too many concurrent requests: lost ${lostRaces} races for a server, and took none`;
      throw new RpcError(Code.Aborted, message);
    } finally {
      this.#commitsInFlight -= 1;
    }
  }

  /** This runs inside the decision, because a server may come free while the writer is holding a newcomer's call. */
  #yieldToEarlierWaiter(state: StateView, decision: Decision<CommitResult>, entry: QueueEntry): Decision<CommitResult> {
    if (decision.result.is !== "allocated") return decision;
    const server = state.server(decision.result.server) as GameServer;
    const waiter = this.#turnBudget.charge(STEPS_TO_CHECK_WAITERS, (budget) =>
      this.#queue.earlierWaiterFor(server, entry, state, budget),
    );
    if (waiter) return { events: [], result: { is: "behindWaiter", waiter } };
    entry.servedAtPosition = state.position;
    return decision;
  }
}

/** A commit's id is its writer's id, a dot and a serial number. */
const writerOf = (commitId: string): string => commitId.slice(0, commitId.lastIndexOf("."));

/** Notices allocators losing servers to each other. A race that is lost to a game or a scale-down does not count. */
export class ContentionDetector {
  /** The writers that have been seen to allocate. */
  readonly #allocators = new Set<string>();
  #contendedUntilMs = 0;

  observe(state: StateView, record: FoldedRecord, now: number): void {
    for (const { commit, counted } of record.commits) {
      if (commit.rule !== allocate.name && commit.rule !== allocateOnce.name) continue;
      const writer = writerOf(commit.id);
      this.#allocators.add(writer);
      if (counted) continue;
      const winners = commit.changes.map((key) => writerOf(state.versionOf(key) ?? ""));
      const lostToAnotherAllocator = winners.some((winner) => winner !== writer && this.#allocators.has(winner));
      if (lostToAnotherAllocator) this.#contendedUntilMs = now + CONTENTION_MS;
    }
  }

  isContended(now: number): boolean {
    return now < this.#contendedUntilMs;
  }
}
