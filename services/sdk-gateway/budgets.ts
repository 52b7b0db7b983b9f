// Limits how fast each server may change itself, in calls and in bytes. The bytes are counted as they are read from the
// log, so void commits count, and so do those of other gateways. A sidecar thus gains nothing by connecting again.
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { FoldedRecord } from "../../shared/log/fold.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { RateLimiter } from "../../shared/support/rate-limiter.ts";
import { applyCall } from "./rules/apply-call.ts";

/** Every change of state is smaller than this, and so is an ordinary change of a label, a counter or a list. */
const SMALL_CHANGE_BYTES = 4_096;
/** What a record with a single commit adds to that commit's size, including the header that NATS stores. */
const RECORD_OVERHEAD_BYTES = 200;

type Context = Pick<ServiceContext, "clock" | "settings">;

/** One server's limits. A change is paid for afterwards, so one of any size goes through, and the next one waits. */
export class Budget {
  readonly calls: RateLimiter;
  readonly #allBytes: RateLimiter;
  readonly #smallBytes: RateLimiter;

  constructor({ clock, settings }: Context) {
    this.calls = new RateLimiter(clock, settings["gateway.callsPerSecond"]);
    this.#allBytes = new RateLimiter(clock, settings["gateway.bytesPerSecond"]);
    this.#smallBytes = new RateLimiter(clock, settings["gateway.bytesPerSecond"]);
  }

  spend(bytes: number): void {
    this.#allBytes.spend(bytes);
    if (bytes <= SMALL_CHANGE_BYTES) this.#smallBytes.spend(bytes);
  }

  /** A small change waits only for other small ones, so a large annotation never delays Allocate or Shutdown. */
  waitMs(expectedBytes: () => number): number {
    if (this.#allBytes.delayMs === 0) return 0;
    const bytes = expectedBytes();
    if (bytes === 0) return 0;
    return bytes <= SMALL_CHANGE_BYTES ? this.#smallBytes.delayMs : this.#allBytes.delayMs;
  }
}

export const bytesInLog = (commit: object): number => Buffer.byteLength(JSON.stringify(commit)) + RECORD_OVERHEAD_BYTES;

export class Budgets {
  readonly #context: Context & Pick<ServiceContext, "reader">;
  readonly #byServer = new Map<EntityKey, Budget>();

  constructor(context: Context & Pick<ServiceContext, "reader">) {
    this.#context = context;
  }

  /** A budget is kept for as long as its server exists. */
  of(key: EntityKey): Budget {
    const budget = this.#byServer.get(key) ?? new Budget(this.#context);
    if (this.#context.reader.state.server(key)) this.#byServer.set(key, budget);
    return budget;
  }

  observe(record: FoldedRecord): void {
    for (const { commit, changes } of record.commits) {
      // Commits that are read late, after an outage, are not charged: the time that has passed has paid for them.
      if (commit.rule === applyCall.name && this.#context.reader.current) {
        for (const key of commit.changes) this.of(key).spend(bytesInLog(commit));
      }
      for (const { event } of changes) {
        if (event.type === "GameServerDeleted") this.#byServer.delete(event.entity);
      }
    }
  }
}
