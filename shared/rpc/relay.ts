// Allocations from the api to the allocators, over NATS. Both hold its credential, so the api needs no certificate.
import { randomUUID } from "node:crypto";
import { createInbox, ErrorCode, headers, Match, type Msg, type NatsConnection, NatsError } from "nats";
import { OutcomeUnknownError, UnavailableError } from "../log/errors.ts";
import { messageOf, UserError } from "../support/errors.ts";

const CALLS = "matchyard-relay.allocate";
/** Every allocator hears these, since only NATS knows which of them has the call. */
const CANCELS = "matchyard-relay.cancel";
const CALL_ID = "Call-Id";
const STATUS = "Http-Status";
/** A call may wait for minutes, so its allocator says this often that it still has it. */
const PULSE_MS = 5_000;
const SILENCE_MS = 20_000;
const NO_RESPONDERS = 503;

/** A REST answer. */
export interface Relayed {
  status: number;
  body: Uint8Array;
}

function withHeaders(values: Record<string, string>) {
  const all = headers();
  for (const [name, value] of Object.entries(values)) all.set(name, value);
  return { headers: all };
}

/** Sends a REST request's body and option headers to one allocator, once. */
export async function relay(
  nats: NatsConnection,
  body: Uint8Array,
  options: Record<string, string>,
  signal: AbortSignal,
): Promise<Relayed> {
  const id = randomUUID();
  const inbox = createInbox();
  const cancel = () => nats.isClosed() || nats.publish(CANCELS, id);
  const answers = nats.subscribe(inbox);
  const silence = setTimeout(() => answers.unsubscribe(), SILENCE_MS);
  signal.addEventListener("abort", cancel);
  let cause = "it fell silent";
  try {
    nats.publish(CALLS, body, { reply: inbox, ...withHeaders({ ...options, [CALL_ID]: id }) });
    for await (const answer of answers) {
      if (answer.headers?.code === NO_RESPONDERS) throw new UnavailableError("no allocator is running");
      if (answer.headers?.has(STATUS)) return { status: Number(answer.headers.get(STATUS)), body: answer.data };
      silence.refresh();
    }
  } catch (error) {
    if (error instanceof UnavailableError) throw error;
    if (error instanceof NatsError && error.code === ErrorCode.MaxPayloadExceeded) {
      throw new UserError("the request is larger than NATS lets through");
    }
    cause = messageOf(error);
  } finally {
    clearTimeout(silence);
    answers.unsubscribe();
    signal.removeEventListener("abort", cancel);
  }
  cancel();
  throw new OutcomeUnknownError(`the allocator did not answer (${cause}); a server may have been taken`);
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
    const get = (name: string) =>
      call.headers?.has(name, Match.IgnoreCase) ? call.headers.get(name, Match.IgnoreCase) : null;
    const pulse = setInterval(() => nats.isClosed() || call.respond(), PULSE_MS);
    const answered = answer(call.data, { get }, caller.signal)
      .then(({ status, body }) => call.respond(body, withHeaders({ [STATUS]: String(status) })))
      .catch(onError)
      .finally(() => {
        clearInterval(pulse);
        underWay.delete(id);
      });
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
