// Limits on requests, applied before they are decoded. Decoding and checking a request blocks the event loop, so one
// request may hold only so many values, and large requests are admitted one at a time, with a pause for all the others.
import type { DescMessage } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { OverloadedError } from "../../shared/log/errors.ts";
import { AllocationRequestSchema } from "../../shared/protos/generated/allocation_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import { type Clock, sleep } from "../../shared/support/clock.ts";

const MAX_REQUEST_VALUES = 30_000;
/** So many bytes of text cost about as much to decode as one value does. */
const BYTES_PER_VALUE = 100;
/** A request of fewer values, or of fewer bytes, is admitted at once. */
const LARGE_REQUEST = 3_000;
/** The rate at which large requests are admitted: about a quarter of what the allocator could decode. */
const VALUES_PER_MS = 100;
const LONGEST_WAIT_MS = 10_000;

const QUOTE = '"'.charCodeAt(0);
const BACKSLASH = "\\".charCodeAt(0);
const COMMA = ",".charCodeAt(0);
const OPEN_BRACE = "{".charCodeAt(0);
const OPEN_BRACKET = "[".charCodeAt(0);
const NEWLINE = "\n".charCodeAt(0);

/**
 * Counts the entries of maps and lists, and stops just above the limit. In YAML, where a line break can end an entry,
 * this is an estimate.
 */
function countTextValues(text: Uint8Array, format: "json" | "yaml"): number {
  let count = 0;
  let inString = false;
  for (let index = 0; index < text.length && count <= MAX_REQUEST_VALUES; index++) {
    const byte = text[index];
    if (byte === NEWLINE && format === "yaml") {
      inString = false;
      count += 1;
    } else if (byte === QUOTE) {
      inString = !inString;
    } else if (inString) {
      if (byte === BACKSLASH) index++;
    } else if (byte === COMMA || byte === OPEN_BRACE || byte === OPEN_BRACKET) {
      count += 1;
    }
  }
  return count;
}

/** A message's layout gives the layout of the field with this number, if that field is itself a message. */
type MessageLayout = (fieldNumber: number) => MessageLayout | undefined;

/** On the wire, each entry of a map is a message whose field 2 is the value. */
const MAP_VALUE_FIELD = 2;

function layoutOf(schema: DescMessage): MessageLayout {
  return (fieldNumber) => {
    const field = schema.fields.find(({ number }) => number === fieldNumber);
    const nested = field?.message && layoutOf(field.message);
    if (field?.fieldKind !== "map") return nested;
    return (entryField) => (entryField === MAP_VALUE_FIELD ? nested : undefined);
  };
}

/** Counts the fields at every depth, and stops just above the limit. */
function countProtobufValues(bytes: Uint8Array): number {
  const reader = new BinaryReader(bytes);
  let count = 0;
  const walk = (layout: MessageLayout, end: number): void => {
    while (reader.pos < end) {
      count += 1;
      if (count > MAX_REQUEST_VALUES) return;
      const [fieldNumber, wireType] = reader.tag();
      const nested = wireType === WireType.LengthDelimited ? layout(fieldNumber) : undefined;
      if (nested) {
        const length = reader.uint32();
        walk(nested, reader.pos + length);
      } else {
        reader.skip(wireType, fieldNumber);
      }
    }
  };
  try {
    walk(layoutOf(AllocationRequestSchema), bytes.length);
  } catch {
    // A malformed request is left for the decoder to refuse.
  }
  return count;
}

export class Intake {
  readonly #clock: Clock;
  #waitingMs = 0;
  #endOfQueue: Promise<void> = Promise.resolve();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Resolves when the body may be decoded. */
  async admit(body: Uint8Array, format: "protobuf" | "json" | "yaml"): Promise<void> {
    if (body.length < LARGE_REQUEST) return;
    const values = format === "protobuf" ? countProtobufValues(body) : countTextValues(body, format);
    if (values > MAX_REQUEST_VALUES) {
      const message = `the request holds more than ${MAX_REQUEST_VALUES} values, counting every field and list entry`;
      throw new RpcError(Code.InvalidArgument, message, 413);
    }
    const weight = values + body.length / BYTES_PER_VALUE;
    if (weight >= LARGE_REQUEST) await this.#waitForTurn(weight / VALUES_PER_MS);
  }

  /** A request's pause begins only when its turn has come, so that turns which are overdue do not all come at once. */
  #waitForTurn(pauseMs: number): Promise<void> {
    if (this.#waitingMs > LONGEST_WAIT_MS) throw new OverloadedError("too many large requests are waiting to be read");
    const turn = this.#endOfQueue;
    this.#waitingMs += pauseMs;
    this.#endOfQueue = turn.then(async () => {
      await sleep(this.#clock, pauseMs);
      this.#waitingMs -= pauseMs;
    });
    return turn;
  }
}
