import { throughElection } from "../../shared/log/election.ts";
import type { ServiceContext } from "../../shared/service/service.ts";

type Wait = <T>(signal: AbortSignal, read: () => Promise<T>) => Promise<T>;

/** For reads of history, which are wanted during an incident. A lone server has no successor to wait for. */
export const waitingForElections = ({ nats, clock }: ServiceContext): Wait =>
  nats.info?.cluster ? (signal, read) => throughElection(clock, signal, read) : (_signal, read) => read();
