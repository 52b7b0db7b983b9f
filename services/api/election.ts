import { NewerFormatError, UnavailableError } from "../../shared/log/errors.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { type Clock, sleep } from "../../shared/support/clock.ts";

/** An election begins 4 to 9 s after the leader is lost, and a service may have to move to another server too. */
export const ELECTION_WITHIN_MS = 20_000;
const RETRY_MS = 250;

/** Repeats a read while NATS is unavailable, for as long as a cluster may need to elect a leader. */
export async function throughElection<T>(clock: Clock, signal: AbortSignal, read: () => Promise<T>): Promise<T> {
  const untilMs = clock.monotonic() + ELECTION_WITHIN_MS;
  for (;;) {
    try {
      return await read();
    } catch (error) {
      const mayPass = error instanceof UnavailableError && !(error instanceof NewerFormatError);
      if (!mayPass || signal.aborted || clock.monotonic() >= untilMs) throw error;
    }
    await sleep(clock, RETRY_MS, signal);
  }
}

type Wait = <T>(signal: AbortSignal, read: () => Promise<T>) => Promise<T>;

/** For reads of history, which are wanted during an incident. A lone server has no successor to wait for. */
export const waitingForElections = ({ nats, clock }: ServiceContext): Wait =>
  nats.info?.cluster ? (signal, read) => throughElection(clock, signal, read) : (_signal, read) => read();
