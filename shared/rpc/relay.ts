// Allocations from the api to the allocators, over NATS. Both hold its credential, so the api needs no certificate.
import { randomUUID } from "node:crypto";
import { ErrorCode, headers, Match, type Msg, type NatsConnection, NatsError } from "nats";
import { OutcomeUnknownError, UnavailableError } from "../log/errors.ts";
import { messageOf, UserError } from "../support/errors.ts";

const CALLS = "matchyard-relay.allocate";
/** Every allocator hears these, since only NATS knows which of them has the call. */
const CANCELS = "matchyard-relay.cancel";
const CALL_ID = "Call-Id";
const STATUS = "Http-Status";
/** Above the time that the allocator gives a commit. */
const ANSWER_WITHIN_MS = 20_000;

/** A REST answer. */
export interface Relayed {
  status: number;
  body: Uint8Array;
}

function withHeader(name: string, value: string) {
  const all = headers();
  all.set(name, value);
  return { headers: all };
}

/** Sends a REST request's body to one allocator, once. */
export async function relay(nats: NatsConnection, body: Uint8Array, signal: AbortSignal): Promise<Relayed> {
  const id = randomUUID();
  const cancel = () => nats.isClosed() || nats.publish(CANCELS, id);
  signal.addEventListener("abort", cancel);
  try {
    const answer = await nats.request(CALLS, body, { timeout: ANSWER_WITHIN_MS, ...withHeader(CALL_ID, id) });
    return { status: Number(answer.headers?.get(STATUS)), body: answer.data };
  } catch (error) {
    const code = error instanceof NatsError && error.code;
    if (code === ErrorCode.NoResponders) throw new UnavailableError("no allocator is running");
    if (code === ErrorCode.MaxPayloadExceeded) throw new UserError("the request is larger than NATS lets through");
    cancel();
    throw new OutcomeUnknownError(`the allocator did not answer (${messageOf(error)}); a server may have been taken`);
  } finally {
    signal.removeEventListener("abort", cancel);
  }
}

/** `answer` must not reject. The function returned stops taking calls, and resolves once those under way are answered. */
export function serveRelay(
  nats: NatsConnection,
  answer: (body: Uint8Array, headers: { get(name: string): string | null }, signal: AbortSignal) => Promise<Relayed>,
  onError: (error: unknown) => void,
): () => Promise<void> {
  const underWay = new Map<string, { caller: AbortController; answered: Promise<unknown> }>();
  const take = (call: Msg) => {
    const id = call.headers?.get(CALL_ID) || randomUUID();
    const caller = new AbortController();
    const get = (name: string) => call.headers?.get(name, Match.IgnoreCase) || null;
    const answered = answer(call.data, { get }, caller.signal)
      .then(({ status, body }) => call.respond(body, withHeader(STATUS, String(status))))
      .catch(onError)
      .finally(() => underWay.delete(id));
    underWay.set(id, { caller, answered });
  };
  const calls = nats.subscribe(CALLS, {
    queue: "allocators",
    callback: (error, call) => (error ? onError(error) : take(call)),
  });
  const cancels = nats.subscribe(CANCELS, {
    callback: (error, cancel) => (error ? onError(error) : underWay.get(cancel.string())?.caller.abort()),
  });
  return async () => {
    calls.unsubscribe();
    await Promise.all([...underWay.values()].map(({ answered }) => answered));
    cancels.unsubscribe();
  };
}
