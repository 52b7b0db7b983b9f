// A query probe keeps a counter that the template need not declare. Its capacity is then known only from the servers
// that have answered.
import { PLAYERS_COUNTER } from "../../agones/names.ts";
import { countsPlayers } from "../../agones/probe-annotations.ts";
import { getOwn } from "../../support/records.ts";
import type { Fleet } from "../entities.ts";
import { serverCountsOf, setsOf } from "../fleet-status.ts";
import type { StateView } from "../state.ts";

export interface ProbedCapacity {
  /** The mean of the servers that have answered. It is undefined until one has. */
  perServer?: bigint;
  /** The servers that have not, and so are missing from the fleet's totals. */
  unanswered: bigint;
}

/** Undefined unless `key` is a counter that only the fleet's probe brings. */
export function probedCapacity(state: StateView, fleet: Fleet, key: string): ProbedCapacity | undefined {
  const { metadata, spec } = fleet.spec.template;
  if (key !== PLAYERS_COUNTER || getOwn(spec.counters, key) || !countsPlayers(metadata.annotations)) return undefined;
  let capacity = 0n;
  let answered = 0;
  let servers = 0;
  for (const set of setsOf(state, fleet)) {
    const counts = serverCountsOf(state, set);
    capacity += counts.counters.get(key)?.capacity ?? 0n;
    answered += counts.withPlayersCounter;
    servers += counts.replicas;
  }
  const perServer = answered > 0 ? capacity / BigInt(answered) : undefined;
  return { perServer, unanswered: BigInt(servers - answered) };
}
