// A runtime's side of output-protocol.ts.
import { createInbox, type Msg, type Subscription } from "nats";
import { sleep } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";
import {
  OUTPUT_SUBJECT,
  OutputError,
  type OutputReply,
  type OutputRequest,
  outputRequestSchema,
} from "./output-protocol.ts";
import type { ServiceContext } from "./service.ts";

/** Rejects with an `OutputError` if there is no such output. The source must let go of all it holds when `signal` aborts. */
export type OpenOutput = (request: OutputRequest, signal: AbortSignal) => Promise<AsyncIterable<Buffer>>;

/** Beyond this, the session that was used least recently is closed. Its api has most likely died. */
const MAX_SESSIONS = 256;
/** This is longer than the api lets a client stall. */
const ABANDONED_AFTER_MS = 660_000;
/** A quiet container's session answers after this long, so that the api can tell it from a dead runtime. */
const ANSWER_WITHIN_MS = 2_000;

/** Answers the api's requests for output. Returns a function that stops that. */
export function serveOutput({ nats, reader, clock, logger }: ServiceContext, open: OpenOutput): () => void {
  /** Least recently used first. */
  const sessions = new Set<AbortController>();

  function listen(subject: string, answer: (message: Msg) => Promise<OutputReply>): Subscription {
    const asFault = (error: unknown): OutputReply => ({
      fault: error instanceof OutputError ? error.fault : "unavailable",
      message: messageOf(error),
    });
    return nats.subscribe(subject, {
      queue: "runtime",
      callback(error, message) {
        if (error) return logger.error({ err: error }, "cannot listen for requests for output");
        answer(message)
          .catch(asFault)
          .then((reply) => message.respond(JSON.stringify(reply)))
          .catch((cause: unknown) => logger.warn({ cause: messageOf(cause) }, "cannot answer a request for output"));
      },
    });
  }

  function serveSession(session: AbortController, source: AsyncIterable<Buffer>): string {
    const chunks = source[Symbol.asyncIterator]();
    const subject = createInbox();
    const expire = () => clock.after(ABANDONED_AFTER_MS, () => session.abort());
    let cancelExpiry = expire();
    /** A read that outlasts one request is handed to the next. */
    let reading: Promise<IteratorResult<Buffer>> | undefined;
    const subscription = listen(subject, async (message) => {
      if (message.string() === "close") session.abort();
      if (!sessions.delete(session)) return { base64: "", ended: true };
      sessions.add(session);
      cancelExpiry();
      cancelExpiry = expire();
      reading ??= chunks.next();
      const answered = new AbortController();
      const quiet = sleep(clock, ANSWER_WITHIN_MS, answered.signal);
      const result = await Promise.race([reading, quiet]).finally(() => answered.abort());
      if (session.signal.aborted) throw new OutputError("unavailable", "the runtime has stopped sending the output");
      if (!result) return { base64: "", ended: false };
      reading = undefined;
      return result.done ? { base64: "", ended: true } : { base64: result.value.toString("base64"), ended: false };
    });
    session.signal.addEventListener("abort", () => {
      cancelExpiry();
      subscription.unsubscribe();
    });
    return subject;
  }

  const opening = listen(OUTPUT_SUBJECT, async (message) => {
    const request = outputRequestSchema.parse(message.json());
    await reader.reach(request.position);
    const [leastUsed] = sessions;
    if (sessions.size >= MAX_SESSIONS) leastUsed?.abort();
    const session = new AbortController();
    session.signal.addEventListener("abort", () => sessions.delete(session));
    sessions.add(session);
    try {
      const source = await open(request, session.signal);
      session.signal.throwIfAborted();
      return { session: serveSession(session, source) };
    } catch (error) {
      session.abort();
      throw error;
    }
  });

  return () => {
    opening.unsubscribe();
    for (const session of sessions) session.abort();
  };
}
