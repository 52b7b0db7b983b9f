import type { JetStreamManager } from "nats";
import { Bucket } from "../../shared/log/bucket.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { budgetFor, bytesOf, type Usage } from "./rules/budget.ts";
import { probedLimit, statedLimit } from "./store-limit.ts";

const REQUEST_TIMEOUT_MS = 2_000;
const LIMIT_READ_EVERY_MS = 30_000;

/** What the log and its snapshots may take, and what they do take. */
export class Budget {
  /** At the last measurement. */
  usage: Usage | undefined;
  /** All that the log has grown by between measurements, whatever was trimmed. */
  writtenBytes = 0;
  readonly #context: ServiceContext;
  readonly #bucket: Bucket;
  #statedBytes = Infinity;
  #probedBytes: number | undefined;
  #limitReadMs = -Infinity;
  #loggedBytes: number | undefined;

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#bucket = new Bucket(context.nats);
  }

  /** Infinity if there is none. */
  get bytes(): number {
    const { settings } = this.#context;
    const serverBytes = settings["nats.storeBytes"] || (this.#probedBytes ?? Infinity);
    return budgetFor(settings["archivist.retentionBytes"], Math.min(serverBytes, this.#statedBytes));
  }

  #manager(): Promise<JetStreamManager> {
    return this.#context.nats.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS, checkAPI: false });
  }

  async measure(): Promise<Usage> {
    const { streams } = await this.#manager();
    const [{ state }, snapshotBytes] = await Promise.all([streams.info(STREAM), this.#bucket.bytes()]);
    this.writtenBytes += Math.max(0, state.bytes - (this.usage?.logBytes ?? Infinity));
    this.usage = { logBytes: state.bytes, snapshotBytes };
    return this.usage;
  }

  /** A NATS that will not say leaves the limit as it was, and the rest of the archivist's work goes on. */
  async readLimit(): Promise<void> {
    const { settings, clock, logger } = this.#context;
    if (clock.monotonic() - this.#limitReadMs < LIMIT_READ_EVERY_MS) return;
    let cause: string | undefined;
    try {
      const manager = await this.#manager();
      this.#statedBytes = await statedLimit(manager);
      if (!settings["nats.storeBytes"] && !settings["archivist.retentionBytes"]) {
        this.#probedBytes ??= await probedLimit(manager, bytesOf(await this.measure()));
      }
    } catch (error) {
      cause = messageOf(error);
    }
    this.#limitReadMs = clock.monotonic();
    const { bytes } = this;
    if (this.#loggedBytes === bytes) return;
    this.#loggedBytes = bytes;
    if (bytes < Infinity) logger.info({ bytes }, "keeping the log and its snapshots within a budget");
    else logger.warn({ cause }, "the limit of NATS's storage is unknown, so the log may fill it; set nats.storeBytes");
  }
}
