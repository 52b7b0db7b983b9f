// Passes allocation requests from the api to the allocators over NATS. Both have NATS's credential, so the api needs
// no client certificate.
import { randomUUID } from "node:crypto";
import { createInbox, ErrorCode, headers, Match, type Msg, type NatsConnection, NatsError } from "nats";
import { OutcomeUnknownError, UnavailableError } from "../log/errors.ts";
import { messageOf, UserError } from "../support/errors.ts";

const CALL_SUBJECT = "matchyard-relay.allocate";
/** Every allocator subscribes to this, since only NATS knows which of them has the call. */
const CANCEL_SUBJECT = "matchyard-relay.cancel";
const CALL_ID_HEADER = "Call-Id";
const STATUS_HEADER = "Http-Status";
/** A call may wait for minutes, so its allocator sends an empty message this often to show that it is alive. */
const HEARTBEAT_MS = 5_000;
const SILENCE_TIMEOUT_MS = 20_000;
const NO_RESPONDERS = 503;

export interface RelayedResponse {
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
): Promise<RelayedResponse> {
  const id = randomUUID();
  const inbox = createInbox();
  const cancel = () => {
    if (!nats.isClosed()) nats.publish(CANCEL_SUBJECT, id);
  };
  const answers = nats.subscribe(inbox);
  const silence = setTimeout(() => answers.unsubscribe(), SILENCE_TIMEOUT_MS);
  signal.addEventListener("abort", cancel);
  let cause = "it fell silent";
  try {
    nats.publish(CALL_SUBJECT, body, { reply: inbox, ...withHeaders({ ...options, [CALL_ID_HEADER]: id }) });
    for await (const answer of answers) {
      if (answer.headers?.code === NO_RESPONDERS) throw new UnavailableError("no allocator is running");
      if (answer.headers?.has(STATUS_HEADER))
        return { status: Number(answer.headers.get(STATUS_HEADER)), body: answer.data };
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

/**
 * `answer` must not reject. The function returned stops taking calls, and resolves once those under way are answered.
 */
export function serveRelay(
  nats: NatsConnection,
  answer: (
    body: Uint8Array,
    headers: { get(name: string): string | null },
    signal: AbortSignal,
  ) => Promise<RelayedResponse>,
  onError: (error: unknown) => void,
): () => Promise<void> {
  const inFlight = new Map<string, { caller: AbortController; answered: Promise<unknown> }>();
  const serveCall = (call: Msg) => {
    const id = call.headers?.get(CALL_ID_HEADER) || randomUUID();
    const caller = new AbortController();
    const get = (name: string) =>
      call.headers?.has(name, Match.IgnoreCase) ? call.headers.get(name, Match.IgnoreCase) : null;
    const heartbeat = setInterval(() => {
      if (!nats.isClosed()) call.respond();
    }, HEARTBEAT_MS);
    const answered = answer(call.data, { get }, caller.signal)
      .then(({ status, body }) => call.respond(body, withHeaders({ [STATUS_HEADER]: String(status) })))
      .catch(onError)
      .finally(() => {
        clearInterval(heartbeat);
        inFlight.delete(id);
      });
    inFlight.set(id, { caller, answered });
  };
  const calls = nats.subscribe(CALL_SUBJECT, {
    queue: "allocators",
    callback(error, call) {
      if (error) onError(error);
      else serveCall(call);
    },
  });
  const cancels = nats.subscribe(CANCEL_SUBJECT, {
    callback(error, cancel) {
      if (error) onError(error);
      else inFlight.get(cancel.string())?.caller.abort();
    },
  });
  return async () => {
    calls.unsubscribe();
    await Promise.all([...inFlight.values()].map(({ answered }) => answered));
    cancels.unsubscribe();
  };
}
