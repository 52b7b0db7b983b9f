// Decoding and checking a request cannot be cut into slices. So one request may hold only so many values, and large
// requests are let in one at a time, with room between them for all the others.
import { OverloadedError } from "../../shared/log/errors.ts";
import { AllocationRequestSchema } from "../../shared/protos/generated/allocation_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import { type Clock, sleep } from "../../shared/support/clock.ts";
import { valuesInProtobuf, valuesInText } from "./count-values.ts";

export const MAX_REQUEST_VALUES = 30_000;
/** Text costs less to read than values do. */
const BYTES_PER_VALUE = 100;
/** A request of fewer values, or of fewer bytes, is let in at once. */
const LARGE = 3_000;
/** About a quarter of what the allocator could read. */
const VALUES_PER_MS = 100;
const LONGEST_WAIT_MS = 10_000;

export class Intake {
  readonly #clock: Clock;
  #waitingMs = 0;
  #last: Promise<void> = Promise.resolve();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Resolves when the body may be decoded. */
  async admit(body: Uint8Array, format: "protobuf" | "json" | "yaml"): Promise<void> {
    if (body.length < LARGE) return;
    const values =
      format === "protobuf"
        ? valuesInProtobuf(AllocationRequestSchema, body, MAX_REQUEST_VALUES)
        : valuesInText(body, MAX_REQUEST_VALUES, format);
    if (values > MAX_REQUEST_VALUES) {
      const message = `the request holds more than ${MAX_REQUEST_VALUES} values, counting every field and list entry`;
      throw new RpcError(Code.InvalidArgument, message, 413);
    }
    const weight = values + body.length / BYTES_PER_VALUE;
    if (weight >= LARGE) await this.#turn(weight / VALUES_PER_MS);
  }

  /** Each pause begins when the turn before it does, so turns that are late do not come all at once. */
  #turn(pauseMs: number): Promise<void> {
    if (this.#waitingMs > LONGEST_WAIT_MS) throw new OverloadedError("too many large requests are waiting to be read");
    const turn = this.#last;
    this.#waitingMs += pauseMs;
    this.#last = turn.then(async () => {
      await sleep(this.#clock, pauseMs);
      this.#waitingMs -= pauseMs;
    });
    return turn;
  }
}
