import { readiesItself, recycling } from "../../../shared/domain/dev-server.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { hasObject } from "../../../shared/domain/entities.ts";
import { isNodeEvent, isPlay } from "../../../shared/domain/events.ts";
import { isLive } from "../../../shared/domain/game-server.ts";
import { groupedBy } from "../../../shared/domain/indexes.ts";
import { type EntityKey, kindOf, nameOf } from "../../../shared/domain/keys.ts";
import {
  type Controller,
  type Decision,
  emit,
  nothing,
  type WakeAtMs,
  waitUntil,
} from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { afterAdoption } from "../../../shared/domain/takeover.ts";
import { assignAddress } from "./address.ts";
import { podVerdict } from "./pod-verdict.ts";
import { lifecyclePolicy } from "./policy.ts";
import { assignPorts } from "./ports.ts";

const awaitingAddress = groupedBy("gs", (server) => (server.placement ? undefined : server.pod?.nodeName));

function windUp(server: GameServer): Decision<undefined> {
  const { key: entity, state, deletionMs, pod } = server;
  if (deletionMs !== undefined)
    return (!pod || pod.gone) && !hasObject(server) ? emit({ type: "GameServerDeleted", entity }) : nothing;
  // What becomes of a member is for its set to say. Nothing else would ever bring a lone dev server back.
  const reset = server.owner || state === "Error" ? [] : recycling(server);
  if (reset.length > 0) return emit(...reset);
  if (state !== "Shutdown") return nothing;
  return emit({ type: "GameServerDeletionRequested", entity, reason: "Shutdown", message: "the server has shut down" });
}

function expireReservation(
  { key: entity, reservedUntilMs, agonesSidecar }: GameServer,
  now: number,
): Decision<WakeAtMs> {
  // Agones's sidecar asks for Ready by itself, a moment later, and would undo an allocation made in between.
  if (reservedUntilMs === undefined || agonesSidecar) return nothing;
  return now < reservedUntilMs ? waitUntil(reservedUntilMs) : emit({ type: "ReservationExpired", entity });
}

function autoReady(state: StateView, server: GameServer): Decision<undefined> {
  if (!readiesItself(server, lifecyclePolicy.of(state)?.devAutoReady ?? false)) return nothing;
  return { ...emit({ type: "Readied", entity: server.key }), dependsOn: [lifecyclePolicy.key] };
}

const allServers = (state: StateView): EntityKey[] => Array.from(state.all("gs"), (server) => server.key);

/** Takes each server its next step, from ports to deletion. */
export const lifecycle: Controller = afterAdoption({
  rule: {
    name: "lifecycle",
    version: 2,
    logsInput: true,
    decide(state, key, { now, random }) {
      const server = state.server(key);
      if (!server) return nothing;
      if (!isLive(server)) return windUp(server);
      const verdict = podVerdict(server);
      if (verdict) return emit(verdict);
      if (!server.ports) return assignPorts(state, server, random);
      if (server.state === "Scheduled" && server.placement) return autoReady(state, server);
      const addressing = server.placement ? nothing : assignAddress(state, server);
      return addressing.events.length > 0 ? addressing : expireReservation(server, now);
    },
  },
  subjects: allServers,
  affectedBy(state, { event }) {
    if (kindOf(event.entity) === "gs") return isPlay(event) ? [] : [event.entity];
    if (isNodeEvent(event)) return state.index(awaitingAddress).of(nameOf(event.entity)).keys();
    return event.entity === lifecyclePolicy.key ? allServers(state) : [];
  },
});
