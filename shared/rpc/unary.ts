// One uncompressed unary gRPC method, straight on HTTP/2. A general library spends more on each call than an
// allocation takes to decide and commit.
import type { IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import {
  create,
  type DescMessage,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { Cancellation, type CancelSignal } from "../support/cancellation.ts";
import { Code, RpcError, toRpcError } from "./errors.ts";

const PREFIX_BYTES = 5;
const TIMEOUT_UNIT_MS: Record<string, number> = { H: 3_600_000, M: 60_000, S: 1_000, m: 1, u: 1e-3, n: 1e-6 };
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const RESPONSE = { ":status": 200, "content-type": "application/grpc" };
const SUCCESS = { "grpc-status": "0" };

export interface UnaryMethod<Input extends DescMessage, Output extends DescMessage> {
  input: Input;
  output: Output;
  maxRequestBytes: number;
  /** The request is decoded once this resolves. */
  admit(bytes: Uint8Array): Promise<void>;
  /** `signal` aborts if the caller leaves or its deadline passes. */
  answer(
    message: MessageShape<Input>,
    headers: IncomingHttpHeaders,
    signal: CancelSignal,
    timeoutMs?: number,
  ): Promise<MessageInitShape<Output>>;
}

function timeoutOf(header: unknown): number | undefined {
  if (header === undefined) return undefined;
  const [, amount, unit = ""] = /^(\d{1,8})([HMSmun])$/.exec(String(header)) ?? [];
  return amount === undefined ? undefined : Math.min(Number(amount) * (TIMEOUT_UNIT_MS[unit] ?? 1), LONGEST_TIMER_MS);
}

function messageIn<Input extends DescMessage>(schema: Input, body: Buffer): MessageShape<Input> {
  try {
    if (body[0] !== 0 || body.readUInt32BE(1) !== body.length - PREFIX_BYTES) throw new Error("wrong framing");
    return fromBinary(schema, body.subarray(PREFIX_BYTES), { readUnknownFields: false });
  } catch {
    throw new RpcError(Code.InvalidArgument, `the request is not one uncompressed ${schema.name}`);
  }
}

function framed(message: Uint8Array): Buffer {
  const frame = Buffer.allocUnsafe(PREFIX_BYTES + message.length);
  frame[0] = 0;
  frame.writeUInt32BE(message.length, 1);
  frame.set(message, PREFIX_BYTES);
  return frame;
}

export function serveUnary<Input extends DescMessage, Output extends DescMessage>(
  method: UnaryMethod<Input, Output>,
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
): void {
  const cancel = new Cancellation();
  const timeoutMs = timeoutOf(headers["grpc-timeout"]);
  const chunks: Buffer[] = [];
  let bytes = 0;
  let isAnswered = false;

  const refuse = (error: unknown) => {
    if (isAnswered) return;
    isAnswered = true;
    if (stream.destroyed || stream.closed) return;
    const { code, message } = toRpcError(error);
    const status = { "grpc-status": String(code), "grpc-message": encodeURI(Buffer.from(message).toString()) };
    stream.respond({ ...RESPONSE, ...status }, { endStream: true });
  };
  const reply = (message: MessageInitShape<Output>) => {
    if (isAnswered || stream.destroyed || stream.closed) return;
    const frame = framed(toBinary(method.output, create(method.output, message)));
    isAnswered = true;
    stream.respond(RESPONSE, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers(SUCCESS)).end(frame);
  };
  const giveUp = () => {
    refuse(new RpcError(Code.DeadlineExceeded, "the deadline passed"));
    cancel.abort();
  };

  const deadline = timeoutMs === undefined ? undefined : setTimeout(giveUp, timeoutMs);
  // A caller's reset comes as an error, and "close" follows it.
  stream.on("error", () => {});
  stream.on("close", () => {
    clearTimeout(deadline);
    if (!isAnswered) cancel.abort();
  });
  stream.on("data", (chunk: Buffer) => {
    if (isAnswered) return;
    bytes += chunk.length;
    chunks.push(chunk);
    if (bytes <= method.maxRequestBytes + PREFIX_BYTES) return;
    // Not RESOURCE_EXHAUSTED, as is usual, because matchmakers read that as no capacity.
    refuse(new RpcError(Code.InvalidArgument, `the request is larger than ${method.maxRequestBytes} bytes`));
  });
  stream.on("end", async () => {
    if (isAnswered || stream.aborted) return;
    try {
      const body = Buffer.concat(chunks);
      await method.admit(body.subarray(PREFIX_BYTES));
      reply(await method.answer(messageIn(method.input, body), headers, cancel, timeoutMs));
    } catch (error) {
      refuse(error);
    }
  });
}
