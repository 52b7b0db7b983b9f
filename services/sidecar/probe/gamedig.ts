import { GameDig, type QueryResult } from "gamedig";
import type { PlayerCount } from "../rules/occupancy.ts";
import { type Query, REPLY_TIMEOUT_MS } from "./query.ts";

/** Protocols give numbers as text, or leave them out. */
function countOf(value: unknown): number {
  const count = Number(value);
  return Number.isSafeInteger(count) && count > 0 ? count : 0;
}

/** The total includes bots. A list of players does not, but some protocols give none, or only a sample. */
function answerOf({ numplayers, maxplayers, players, bots, raw }: QueryResult): PlayerCount {
  const { numbots, bots: rawBots } = (raw ?? {}) as Record<string, unknown>;
  const botCount = Math.max(bots.length, countOf(numbots), countOf(rawBots));
  return { present: Math.max(countOf(numplayers) - botCount, players.length), capacity: countOf(maxplayers) };
}

export function gamedigQuery(protocol: string): Query {
  const options = {
    type: `protocol-${protocol}`,
    givenPortOnly: true,
    requestPlayers: false,
    socketTimeout: REPLY_TIMEOUT_MS,
    attemptTimeout: 3 * REPLY_TIMEOUT_MS,
  };
  // Given an address, gamedig looks nothing up in DNS.
  return async (address, port) => answerOf(await GameDig.query({ ...options, host: address, address, port }));
}
