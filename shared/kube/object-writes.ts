// How an allocator waits, over NATS, until kube-resources has written an allocation to the server's object.
import type { NatsConnection } from "nats";
import type { EntityKey } from "../domain/keys.ts";

const SUBJECT = "matchyard-relay.written";
/** Less than a stopping allocator gives its calls. */
export const OBJECT_WITHIN_MS = 2_000;

/** Never rejects: whatever becomes of the write, the allocation stands, and its caller must hear of it. */
export async function objectWritten(nats: NatsConnection, key: EntityKey, position: number, withinMs: number) {
  const timeout = Math.min(withinMs, OBJECT_WITHIN_MS);
  if (timeout >= 1) await nats.request(SUBJECT, `${position} ${key}`, { timeout }).catch(() => {});
}

/** `written` resolves once the object shows the log up to that position. Returns the function that stops it. */
export function reportObjectWrites(
  nats: NatsConnection,
  written: (key: EntityKey, position: number) => Promise<void>,
): () => void {
  const calls = nats.subscribe(SUBJECT, {
    queue: "kube-resources",
    callback(error, call) {
      if (error) return;
      const [position, key = ""] = call.string().split(" ");
      written(key, Number(position))
        .then(() => call.respond())
        // The caller's own time limit answers for it.
        .catch(() => {});
    },
  });
  return () => calls.unsubscribe();
}
