// The messages between the api and the process that reads history for it.
import type { NatsSettings } from "../service/connect.ts";
import type { Query, Reply, Topic } from "./contract.ts";

/** The first message. The credential goes this way so that it is on no command line. */
export type WorkerSetup = NatsSettings;

export type WorkerRequest = { id: number } & Query;

export interface WorkerFault {
  reason: "Invalid" | "Unavailable" | "LogDamaged" | "Internal";
  message: string;
}

export type WorkerResponse = { id: number } & ({ reply: Reply<Topic> } | { fault: WorkerFault });
