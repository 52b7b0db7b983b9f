import { EXPIRY_LEVEL } from "../../shared/domain/format.ts";
import type { Head } from "../../shared/log/log.ts";
import { MAX_CLOCK_SKEW_MS } from "../../shared/log/log-time.ts";
import { reachesLog, type Snapshot } from "../../shared/log/snapshots.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { Budget } from "./budget.ts";
import type { StoreFigures } from "./metrics/store.ts";
import { budgetNeedsSnapshot, bytesOf, nextTrimPoint } from "./rules/budget.ts";
import { horizonForKeys, type Mark, withMark } from "./rules/expiry.ts";
import { moveHorizon } from "./rules/horizon.ts";
import { type Policy, snapshotIsDue, surplus, trimPoint } from "./rules/retention.ts";
import { type AgedSnapshot, SnapshotAges } from "./snapshot-ages.ts";

/** An upload that has been silent for this long was cut short. */
const ABANDONED_AFTER_MS = 600_000;

/** Each step starts from what is stored and is safe by itself, so a pass may be cut short or run beside another. */
export class Archivist {
  readonly #context: ServiceContext;
  readonly #policy: Policy;
  readonly #budget: Budget;
  readonly #ages: SnapshotAges;
  readonly #startedMs: number;
  #marks: Mark[] = [];
  #inspectedMs = -Infinity;
  /** The newest snapshot, whoever stored it, and how much had been written when it was first seen. */
  #newest: { name: string | undefined; writtenBytes: number } | undefined;
  #budgetTrims = 0;
  #historyMs: number | undefined;

  constructor(context: ServiceContext, policy: Policy) {
    this.#context = context;
    this.#policy = policy;
    this.#budget = new Budget(context);
    this.#ages = new SnapshotAges(context.clock, policy);
    this.#startedMs = context.clock.monotonic();
  }

  get figures(): StoreFigures {
    const { usage, bytes: budgetBytes } = this.#budget;
    return { usage, budgetBytes, budgetTrims: this.#budgetTrims, historyMs: this.#historyMs };
  }

  /** A step that fails does not keep the others from running: a store too full for a snapshot must still be trimmed. */
  async pass(signal: AbortSignal): Promise<void> {
    const failures: unknown[] = [];
    const steps = [this.#trimToBudget, this.#inspect, this.#snapshot, this.#trimByAge, this.#moveHorizon, this.#prune];
    for (const step of steps) {
      if (signal.aborted) return;
      // This throws on a damaged log, of which nothing is deleted.
      const head = await this.#context.reader.catchUp();
      await step.call(this, head, signal).catch((error: unknown) => failures.push(error));
    }
    if (failures.length > 0) throw failures[0];
  }

  async #usable(head: Head): Promise<AgedSnapshot[]> {
    const stored = await this.#context.snapshots.list(head.logId);
    const usable = stored.filter((snapshot) => reachesLog(snapshot, head));
    return this.#ages.of(usable, head.nowMs);
  }

  /** A corrupt one is removed, so that it is not counted on as a fallback. */
  async #verify(snapshot: Snapshot): Promise<boolean> {
    const { snapshots } = this.#context;
    if (await snapshots.load(snapshot)) return true;
    await snapshots.remove(snapshot);
    return false;
  }

  /** Finds rot in the two newest snapshots while this process still holds the state to replace them. */
  async #inspect(head: Head): Promise<void> {
    const { snapshots, clock } = this.#context;
    if (clock.monotonic() - this.#inspectedMs < this.#policy.snapshotMs) return;
    let good = 0;
    for (const snapshot of (await this.#usable(head)).reverse()) {
      if ((await this.#verify(snapshot)) && ++good === 2) break;
    }
    await snapshots.sweep(ABANDONED_AFTER_MS);
    this.#inspectedMs = clock.monotonic();
  }

  async #snapshot(head: Head): Promise<void> {
    const { reader, snapshots, clock, logger } = this.#context;
    const stored = await this.#usable(head);
    const usage = await this.#budget.measure();
    const { writtenBytes, bytes: budgetBytes } = this.#budget;
    const newestName = stored.at(-1)?.entry.name;
    if (!this.#newest || this.#newest.name !== newestName) this.#newest = { name: newestName, writtenBytes };
    const grownBytes = writtenBytes - this.#newest.writtenBytes;
    const occasion = { runningMs: clock.monotonic() - this.#startedMs, trimmed: head.first > 1 };
    const isDue =
      snapshotIsDue(reader.state, stored, this.#policy, occasion) ||
      budgetNeedsSnapshot(stored, { ...head, usage, budgetBytes, grownBytes });
    if (!reader.current || !isDue) return;
    const { name, size } = await snapshots.save(reader.state);
    this.#newest = { name, writtenBytes };
    logger.info({ snapshot: name, bytes: size }, "stored a snapshot");
  }

  /** False if one of the two snapshots is corrupt, which leaves the log as it is. */
  async #trim(base: Snapshot, stored: Snapshot[]): Promise<boolean> {
    const { reader } = this.#context;
    const newest = stored.at(-1);
    if (!newest || !(await this.#verify(base)) || !(await this.#verify(newest))) return false;
    await reader.catchUp();
    // The base's own record stays, as the proof that the snapshot and the log belong together.
    await reader.log.trim(base.position);
    return true;
  }

  async #trimByAge(head: Head): Promise<void> {
    const { clock, logger } = this.#context;
    const stored = await this.#usable(head);
    this.#historyMs = head.first > 1 && stored[0] ? Math.max(0, clock.now() - stored[0].timeMs) : undefined;
    const base = trimPoint(stored, this.#policy);
    if (!base || base.position <= head.first) return;
    if (await this.#trim(base, stored)) logger.info({ first: base.position }, "trimmed the log");
  }

  /** One snapshot at a time, since only NATS knows how many bytes lie between two. */
  async #trimToBudget(atStart: Head, signal: AbortSignal): Promise<void> {
    const { reader, logger } = this.#context;
    const budget = this.#budget;
    await budget.readLimit();
    let head = atStart;
    while (!signal.aborted && bytesOf(await budget.measure()) > budget.bytes) {
      const stored = await this.#usable(head);
      const base = nextTrimPoint(stored, head.first);
      if (!base || !(await this.#trim(base, stored))) return;
      this.#budgetTrims += 1;
      logger.warn({ first: base.position, budgetBytes: budget.bytes }, "trimmed the log early, to stay within budget");
      head = await reader.catchUp();
      await this.#prune(head);
    }
  }

  async #moveHorizon(head: Head, signal: AbortSignal): Promise<void> {
    const { reader, writer, clock } = this.#context;
    // At level 1 a record takes its time from the stream's clock alone, and this one expires keys by that time.
    const isStampWrong = reader.state.level < EXPIRY_LEVEL && Math.abs(head.nowMs - clock.now()) > MAX_CLOCK_SKEW_MS;
    // A writer with an obstacle says so itself, and waiting for it would hold up the trimming.
    if (isStampWrong || writer.notReadyReason) return;
    const now = { position: head.position, timeMs: clock.now(), monotonicMs: clock.monotonic() };
    this.#marks = withMark(this.#marks, now);
    const position = Math.max(head.first, horizonForKeys(reader.state, this.#marks, now));
    await writer.commit(moveHorizon, position, { signal, catchUp: false });
  }

  async #prune(head: Head): Promise<void> {
    const { snapshots } = this.#context;
    const stored = await snapshots.list(head.logId);
    const usable = stored.filter((snapshot) => reachesLog(snapshot, head));
    const stranded = stored.filter((snapshot) => !reachesLog(snapshot, head));
    for (const snapshot of [...stranded, ...surplus(usable, this.#policy)]) await snapshots.remove(snapshot);
  }
}
