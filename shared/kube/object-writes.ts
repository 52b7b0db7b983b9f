// How an allocator waits, over NATS, until kube-resources has written an allocation to the server's object.
import type { NatsConnection } from "nats";
import type { EntityKey } from "../domain/keys.ts";

const SUBJECT = "matchyard-relay.written";
/** This is shorter than the time that a stopping allocator gives its calls to finish. */
export const OBJECT_WITHIN_MS = 2_000;

/** Never rejects: whatever becomes of the write, the allocation stands, and its caller must hear of it. */
export async function objectWritten(nats: NatsConnection, key: EntityKey, position: number, withinMs: number) {
  const timeout = Math.min(withinMs, OBJECT_WITHIN_MS);
  if (timeout >= 1) await nats.request(SUBJECT, `${position} ${key}`, { timeout }).catch(() => {});
}

/**
 * Answers the requests of `objectWritten`, until the returned function is called. `written` must resolve once the
 * object shows the log up to that position.
 */
export function reportObjectWrites(
  nats: NatsConnection,
  written: (key: EntityKey, position: number) => Promise<void>,
): () => void {
  const subscription = nats.subscribe(SUBJECT, {
    queue: "kube-resources",
    callback(error, request) {
      if (error) return;
      const [position, key = ""] = request.string().split(" ");
      written(key, Number(position))
        .then(() => request.respond())
        // No reply is needed after a failure, because the allocator's request times out.
        .catch(() => {});
    },
  });
  return () => subscription.unsubscribe();
}
