// Lets reads of history outlast the election of a new NATS leader, since they are needed most during an incident.
import { NewerFormatError, UnavailableError } from "../../shared/log/errors.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { type Clock, sleep } from "../../shared/support/clock.ts";

/** An election begins 4 to 9 s after the leader is lost, and a service may have to move to another server too. */
export const ELECTION_WITHIN_MS = 20_000;
const RETRY_MS = 250;

/** Repeats a read while NATS is unavailable, for as long as a cluster may need to elect a leader. */
export async function retryDuringElection<T>(clock: Clock, signal: AbortSignal, read: () => Promise<T>): Promise<T> {
  const deadlineMs = clock.monotonic() + ELECTION_WITHIN_MS;
  for (;;) {
    try {
      return await read();
    } catch (error) {
      const isTransient = error instanceof UnavailableError && !(error instanceof NewerFormatError);
      if (!isTransient || signal.aborted || clock.monotonic() >= deadlineMs) throw error;
    }
    await sleep(clock, RETRY_MS, signal);
  }
}

type RetryRead = <T>(signal: AbortSignal, read: () => Promise<T>) => Promise<T>;

export function electionRetry({ nats, clock }: ServiceContext): RetryRead {
  // A single server has no successor to wait for.
  if (!nats.info?.cluster) return (_signal, read) => read();
  return (signal, read) => retryDuringElection(clock, signal, read);
}
