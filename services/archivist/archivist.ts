// One pass of the archivist's work: store and verify snapshots, trim the log, and move the horizon.
import { EXPIRY_LEVEL } from "../../shared/domain/format.ts";
import { ABANDONED_AFTER_MS } from "../../shared/log/bucket.ts";
import type { Head } from "../../shared/log/log.ts";
import { MAX_CLOCK_SKEW_MS } from "../../shared/log/log-time.ts";
import { CHECK_ONLY } from "../../shared/log/snapshot-format.ts";
import { reachesLog, type Snapshot } from "../../shared/log/snapshots.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import type { Clock } from "../../shared/support/clock.ts";
import { Budget } from "./budget.ts";
import type { Indexer } from "./indexer.ts";
import type { StoreStats } from "./metrics/store.ts";
import { budgetNeedsSnapshot, nextTrimPoint, totalBytes } from "./rules/budget.ts";
import { type Checkpoint, horizonForKeys, moveHorizon, withCheckpoint } from "./rules/horizon.ts";
import { agesByStamps, type RetentionPolicy, snapshotIsDue, surplusSnapshots, trimPoint } from "./rules/retention.ts";

/** The newest snapshot, and one to fall back on. */
const SNAPSHOTS_TO_VERIFY = 2;

type AgedSnapshot = Snapshot & { ageMs: number };

/** Wall clocks are read once, at the start. From then on snapshots age on the monotonic clock, which cannot jump. */
class SnapshotAges {
  readonly #clock: Clock;
  readonly #policy: RetentionPolicy;
  /** The monotonic time at which each was stored, by name. */
  #storedAtMs: Map<string, number> | undefined;

  constructor(clock: Clock, policy: RetentionPolicy) {
    this.#clock = clock;
    this.#policy = policy;
  }

  /** Takes all usable snapshots, oldest first, and the time by the stream's clock. */
  withAges(stored: Snapshot[], streamMs: number): AgedSnapshot[] {
    const now = this.#clock.monotonic();
    const known = this.#storedAtMs;
    const agesAtStart = known ? [] : agesByStamps(stored, this.#policy, Math.min(streamMs, this.#clock.now()));
    const aged = stored.map((snapshot, index) => {
      const storedAtMs = known?.get(snapshot.entry.name) ?? now - (agesAtStart[index] ?? 0);
      return { ...snapshot, ageMs: now - storedAtMs };
    });
    this.#storedAtMs = new Map(aged.map(({ entry, ageMs }) => [entry.name, now - ageMs]));
    return aged;
  }
}

/** Each step starts from what is stored and is safe by itself, so a pass may be cut short or run beside another. */
export class Archivist {
  readonly #context: ServiceContext;
  readonly #policy: RetentionPolicy;
  readonly #budget: Budget;
  readonly #indexers: Indexer[];
  readonly #ages: SnapshotAges;
  readonly #startedMs: number;
  #checkpoints: Checkpoint[] = [];
  #verifiedMs = -Infinity;
  /** The newest snapshot, whoever stored it, and how much had been written when it was first seen. */
  #newest: { name: string | undefined; writtenBytes: number } | undefined;
  #budgetTrims = 0;
  #historyMs: number | undefined;

  constructor(context: ServiceContext, policy: RetentionPolicy, indexers: Indexer[]) {
    this.#context = context;
    this.#indexers = indexers;
    this.#policy = policy;
    this.#budget = new Budget(context);
    this.#ages = new SnapshotAges(context.clock, policy);
    this.#startedMs = context.clock.monotonic();
  }

  get stats(): StoreStats {
    const { usage, bytes: budgetBytes } = this.#budget;
    return { usage, budgetBytes, budgetTrims: this.#budgetTrims, historyMs: this.#historyMs };
  }

  /** A step that fails does not keep the others from running: a store too full for a snapshot must still be trimmed. */
  async pass(signal: AbortSignal): Promise<void> {
    const failures: unknown[] = [];
    const steps = [
      this.#trimToBudget,
      this.#verifyNewest,
      this.#snapshotIfDue,
      this.#trimByAge,
      this.#moveHorizon,
      this.#prune,
    ];
    for (const step of steps) {
      if (signal.aborted) return;
      // This throws if the log is damaged, so that nothing of a damaged log is deleted.
      const head = await this.#context.reader.catchUp();
      await step.call(this, head, signal).catch((error: unknown) => failures.push(error));
    }
    if (failures.length > 0) throw failures[0];
  }

  async #usableSnapshots(head: Head): Promise<AgedSnapshot[]> {
    const stored = await this.#context.snapshots.list(head.logId);
    const usable = stored.filter((snapshot) => reachesLog(snapshot, head));
    return this.#ages.withAges(usable, head.nowMs);
  }

  /** Returns whether the snapshot is sound. A corrupt one is removed, so that it is not counted on as a fallback. */
  async #verifyOrRemove(snapshot: Snapshot): Promise<boolean> {
    const { snapshots } = this.#context;
    if (await snapshots.load(snapshot, CHECK_ONLY)) return true;
    await snapshots.remove(snapshot);
    return false;
  }

  /** Finds corruption in the newest snapshots while this process still holds the state to replace them. */
  async #verifyNewest(head: Head): Promise<void> {
    const { snapshots, clock } = this.#context;
    if (clock.monotonic() - this.#verifiedMs < this.#policy.snapshotMs) return;
    const stored = await this.#usableSnapshots(head);
    let soundCount = 0;
    for (const snapshot of stored.reverse()) {
      if (await this.#verifyOrRemove(snapshot)) soundCount += 1;
      if (soundCount === SNAPSHOTS_TO_VERIFY) break;
    }
    await snapshots.sweep(ABANDONED_AFTER_MS);
    this.#verifiedMs = clock.monotonic();
  }

  async #snapshotIfDue(head: Head): Promise<void> {
    const { reader, snapshots, clock, logger } = this.#context;
    const stored = await this.#usableSnapshots(head);
    const usage = await this.#budget.measure();
    const { writtenBytes, bytes: budgetBytes } = this.#budget;
    const newestName = stored.at(-1)?.entry.name;
    if (!this.#newest || this.#newest.name !== newestName) this.#newest = { name: newestName, writtenBytes };
    const grownBytes = writtenBytes - this.#newest.writtenBytes;
    const progress = { runningMs: clock.monotonic() - this.#startedMs, trimmed: head.first > 1 };
    const isDue =
      snapshotIsDue(reader.state, stored, this.#policy, progress) ||
      budgetNeedsSnapshot(stored, { ...head, usage, budgetBytes, grownBytes });
    if (!reader.current || !isDue) return;
    const { name, size } = await snapshots.save(reader.state);
    this.#newest = { name, writtenBytes };
    logger.info({ snapshot: name, bytes: size }, "stored a snapshot");
    // An api that starts from this snapshot sees the later records itself, and needs the indexes for all earlier ones.
    for (const indexer of this.#indexers) await indexer.storeRecent();
  }

  /** Trims the log up to `base`. If that or the newest snapshot is corrupt, it trims nothing and returns false. */
  async #trim(base: Snapshot, stored: Snapshot[]): Promise<boolean> {
    const { reader } = this.#context;
    const newest = stored.at(-1);
    if (!newest) return false;
    const areSound = (await this.#verifyOrRemove(base)) && (await this.#verifyOrRemove(newest));
    if (!areSound) return false;
    // Verifying takes time, so check once more that the log is not damaged.
    await reader.catchUp();
    // The base's own record stays, as the proof that the snapshot and the log belong together.
    await reader.log.trim(base.position);
    return true;
  }

  async #trimByAge(head: Head): Promise<void> {
    const { clock, logger } = this.#context;
    const stored = await this.#usableSnapshots(head);
    const oldest = stored[0];
    const isTrimmed = head.first > 1;
    this.#historyMs = isTrimmed && oldest ? Math.max(0, clock.now() - oldest.timeMs) : undefined;
    const base = trimPoint(stored, this.#policy);
    if (!base || base.position <= head.first) return;
    if (await this.#trim(base, stored)) logger.info({ first: base.position }, "trimmed the log");
  }

  /** Trims by one snapshot at a time, since only NATS knows how many bytes lie between two. */
  async #trimToBudget(initialHead: Head, signal: AbortSignal): Promise<void> {
    const { reader, logger } = this.#context;
    const budget = this.#budget;
    await budget.readLimit();
    let head = initialHead;
    while (!signal.aborted && totalBytes(await budget.measure()) > budget.bytes) {
      const stored = await this.#usableSnapshots(head);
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
    // At level 1 a record takes its time from the stream's clock alone, and HorizonMoved expires keys by that time.
    const isStampWrong = reader.state.level < EXPIRY_LEVEL && Math.abs(head.nowMs - clock.now()) > MAX_CLOCK_SKEW_MS;
    // A writer that is not ready reports that itself, and waiting for it would hold up the trimming.
    if (isStampWrong || writer.notReadyReason) return;
    const now = { position: head.position, timeMs: clock.now(), monotonicMs: clock.monotonic() };
    this.#checkpoints = withCheckpoint(this.#checkpoints, now);
    const position = Math.max(head.first, horizonForKeys(reader.state, this.#checkpoints, now));
    await writer.commit(moveHorizon, position, { signal, catchUp: false });
  }

  /** Deletes the snapshots that the log no longer reaches back to, and those that retention does not need. */
  async #prune(head: Head): Promise<void> {
    const { snapshots } = this.#context;
    const stored = await snapshots.list(head.logId);
    const usable = stored.filter((snapshot) => reachesLog(snapshot, head));
    const unusable = stored.filter((snapshot) => !reachesLog(snapshot, head));
    for (const snapshot of [...unusable, ...surplusSnapshots(usable, this.#policy)]) await snapshots.remove(snapshot);
    for (const indexer of this.#indexers) await indexer.prune(head);
  }
}
