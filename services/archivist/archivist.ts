import type { Head } from "../../shared/log/log.ts";
import { reachesLog, type Snapshot } from "../../shared/log/snapshots.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { horizonForKeys, type Mark, withMark } from "./rules/expiry.ts";
import { moveHorizon } from "./rules/horizon.ts";
import { type Policy, snapshotIsDue, surplus, trimPoint } from "./rules/retention.ts";

/** An upload that has been silent for this long was cut short. */
const ABANDONED_AFTER_MS = 600_000;

/** Each step starts from what is stored and is safe by itself, so a pass may be cut short or run beside another. */
export class Archivist {
  readonly #context: ServiceContext;
  readonly #policy: Policy;
  #startedMs: number | undefined;
  #marks: Mark[] = [];
  #inspectedMs = -Infinity;

  constructor(context: ServiceContext, policy: Policy) {
    this.#context = context;
    this.#policy = policy;
  }

  async pass(signal: AbortSignal): Promise<void> {
    for (const step of [this.#inspect, this.#snapshot, this.#trim, this.#moveHorizon, this.#prune]) {
      if (signal.aborted) return;
      // This throws on a damaged log, of which nothing is deleted.
      await step.call(this, await this.#context.reader.catchUp(), signal);
    }
  }

  async #usable(head: Head): Promise<Snapshot[]> {
    return (await this.#context.snapshots.list(head.logId)).filter((snapshot) => reachesLog(snapshot, head));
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
    if (head.nowMs - this.#inspectedMs < this.#policy.snapshotMs) return;
    let good = 0;
    for (const snapshot of (await this.#usable(head)).reverse()) {
      if ((await this.#verify(snapshot)) && ++good === 2) break;
    }
    await this.#context.snapshots.sweep(head.nowMs - ABANDONED_AFTER_MS);
    this.#inspectedMs = head.nowMs;
  }

  async #snapshot(head: Head): Promise<void> {
    const { reader, snapshots, logger } = this.#context;
    this.#startedMs ??= head.nowMs;
    const stored = await this.#usable(head);
    const occasion = { now: head.nowMs, startedMs: this.#startedMs, trimmed: head.first > 1 };
    if (!reader.current || !snapshotIsDue(reader.state, stored, this.#policy, occasion)) return;
    const { name, size } = await snapshots.save(reader.state);
    logger.info({ snapshot: name, bytes: size }, "stored a snapshot");
  }

  async #trim(head: Head): Promise<void> {
    const { reader, logger } = this.#context;
    const stored = await this.#usable(head);
    const [base, newest] = [trimPoint(stored, this.#policy, head.nowMs), stored.at(-1)];
    if (!base || !newest || base.position <= head.first) return;
    if (!(await this.#verify(base)) || !(await this.#verify(newest))) return;
    await reader.catchUp();
    // The base's own record stays, as the proof that the snapshot and the log belong together.
    await reader.log.trim(base.position);
    logger.info({ first: base.position }, "trimmed the log");
  }

  async #moveHorizon(head: Head, signal: AbortSignal): Promise<void> {
    const { reader, writer } = this.#context;
    this.#marks = withMark(this.#marks, { position: head.position, timeMs: head.nowMs });
    const position = Math.max(head.first, horizonForKeys(reader.state, this.#marks, head.nowMs));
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
