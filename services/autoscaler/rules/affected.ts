import { autoscalersByFleet, targetOf } from "../../../shared/domain/autoscalers.ts";
import type { Autoscaler, GameServer } from "../../../shared/domain/entities.ts";
import type { Change } from "../../../shared/domain/evolve/evolve.ts";
import { fleetOf } from "../../../shared/domain/game-server.ts";
import { type EntityKey, kindOf } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";

const TALLIED = ["state", "deletionMs", "counters", "lists"] as const;

/** The autoscalers that a change may give something to do. */
export function affectedBy(state: StateView, { event, before, after }: Change): EntityKey[] {
  const on = (fleet: EntityKey | undefined) => (fleet ? [...state.index(autoscalersByFleet).of(fleet).keys()] : []);
  switch (kindOf(event.entity)) {
    case "gs": {
      const was = before as GameServer | undefined;
      const is = after as GameServer | undefined;
      const server = is ?? was;
      return server && TALLIED.some((field) => was?.[field] !== is?.[field]) ? on(fleetOf(server)) : [];
    }
    case "fleet":
      return on(event.entity);
    case "fas":
      if (event.type === "AutoscalerStatusChanged") return [];
      return [event.entity, ...[before, after].flatMap((side) => on(side && targetOf(side as Autoscaler)))];
    default:
      return [];
  }
}
