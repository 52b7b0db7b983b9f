// A gRPC call's headers. grpc-js drops a header that is not printable ASCII, and says so only to its logger. A call that
// lost its idempotency key in that way would take a second server when it is retried, so it must be refused instead.
import {
  logVerbosity,
  type Metadata,
  ServerInterceptingCall,
  type ServerInterceptor,
  setLogger,
  setLogVerbosity,
} from "@grpc/grpc-js";
import type { AllocationCall } from "../call.ts";

const DROPPED_HEADER_MESSAGE = /^Failed to add metadata entry (\S+): /;
/** Stands for the value of a dropped header. No option accepts it. */
const UNREADABLE = "\uFFFD";

/** grpc-js logs a call's dropped headers and then runs its interceptors, with no other call in between. */
const justDropped: string[] = [];
const droppedFrom = new WeakMap<Metadata, string[]>();

function onLibraryMessage(message: unknown, ...details: unknown[]): void {
  const name = DROPPED_HEADER_MESSAGE.exec(String(message))?.[1];
  if (name === undefined) {
    console.error(message, ...details);
    return;
  }
  justDropped.push(name);
  // A client in this process logs the same for a reply's header, which must not count against the next call.
  queueMicrotask(() => justDropped.splice(0));
}

/** Returns the interceptor that `headersOf` needs. It replaces the logger of grpc-js for the whole process. */
export function noteDroppedHeaders(): ServerInterceptor {
  setLogger({ error: onLibraryMessage });
  // GRPC_VERBOSITY=NONE would otherwise turn the check off.
  setLogVerbosity(logVerbosity.ERROR);
  return (_method, call) => {
    if (justDropped.length === 0) return new ServerInterceptingCall(call);
    const names = justDropped.splice(0);
    return new ServerInterceptingCall(call, {
      start: (next) =>
        next({
          onReceiveMetadata(metadata, pass) {
            droppedFrom.set(metadata, names);
            pass(metadata);
          },
        }),
    });
  };
}

export const headersOf = (metadata: Metadata): AllocationCall["headers"] => ({
  get: (name) => (droppedFrom.get(metadata)?.includes(name) ? UNREADABLE : (metadata.get(name)[0]?.toString() ?? null)),
});
