import type { PlayerCount } from "../rules/occupancy.ts";

/** Asks the game at an IP address. It rejects if there is no valid answer in time. */
export type Query = (address: string, port: number) => Promise<PlayerCount>;

/** For each reply that a query waits for. */
export const REPLY_TIMEOUT_MS = 2_000;
