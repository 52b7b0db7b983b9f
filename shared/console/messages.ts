// Between the api and the process that reads history for it.
import type { NatsSettings } from "../service/connect.ts";
import type { Asked, Reply, Topic } from "./contract.ts";

/** The first message. The credential goes this way so that it is on no command line. */
export type Setup = NatsSettings;

export type Order = { id: number } & Asked;

export interface Fault {
  reason: "Invalid" | "Unavailable" | "LogDamaged" | "Internal";
  message: string;
}

export type Report = { id: number } & ({ reply: Reply<Topic> } | { fault: Fault });
