// The fold of sets, fleets and autoscalers. Under an autoscaler, every match resizes its fleet twice, so the three
// events of a resize do without immer, as servers' events do.
import type { GameServerSetSpec } from "../../agones/specs.ts";
import { activeAutoscaler } from "../autoscalers.ts";
import type { Autoscaler, Fleet, GameServerSet } from "../entities.ts";
import type { AutoscalerEvent, EventOf, FleetEvent } from "../events.ts";
import { crashLoopedWhileNew } from "../rollout.ts";
import type { State, StateView } from "../state.ts";
import { demandAfterReport } from "./demand.ts";
import { type LogPoint, newResource, setManifest, setSpec, update } from "./resource.ts";
import { noteChangeCause, noteRequest, takeOverRevision, updateRevisionOf } from "./rollout.ts";

type SetEvent = Extract<FleetEvent, { type: `GameServerSet${string}` }>;

export const isSetEvent = (event: FleetEvent): event is SetEvent => event.type.startsWith("GameServerSet");

/** The event leaves the pod template out of `serverSpec`, so that it is logged only once. */
const serverSpecOf = ({ serverSpec, spec }: EventOf<"GameServerSetApplied">) => ({
  ...serverSpec,
  template: spec.template.spec.template,
});

function newSet(event: EventOf<"GameServerSetApplied">, at: LogPoint): GameServerSet {
  return {
    ...newResource(event.entity, event.uid, event.metadata, at),
    ...(event.owner && { owner: event.owner }),
    spec: event.spec,
    serverSpec: serverSpecOf(event),
    ...(event.revision !== undefined && { revision: event.revision }),
  };
}

/** A field that the event lacks is removed from the spec. */
function reconfiguredSpec(spec: GameServerSetSpec, event: EventOf<"GameServerSetReconfigured">): GameServerSetSpec {
  const { scheduling: _scheduling, priorities: _priorities, ...unchanged } = spec;
  const { scheduling, priorities } = event;
  return { ...unchanged, ...(scheduling && { scheduling }), ...(priorities && { priorities }) };
}

export function evolveSet(state: State, event: SetEvent, at: LogPoint): GameServerSet | undefined {
  const set = state.set(event.entity);
  if (event.type === "GameServerSetApplied" && set?.uid !== event.uid) {
    return takeOverRevision(state, newSet(event, at), at);
  }
  if (!set || event.type === "GameServerSetDeleted") return undefined;
  if (event.type === "GameServerSetScaled") {
    const generation = set.generation + (event.to === set.spec.replicas ? 0 : 1);
    return { ...set, position: at.position, generation, spec: { ...set.spec, replicas: event.to } };
  }
  return update(set, at, (draft) => {
    switch (event.type) {
      case "GameServerSetApplied":
        setManifest(draft, event);
        draft.serverSpec = serverSpecOf(event);
        break;
      case "GameServerSetReconfigured":
        setSpec(draft, reconfiguredSpec(set.spec, event));
        draft.serverSpec.scheduling = event.scheduling ?? "Packed";
        break;
      case "GameServerSetBackedOff":
        draft.backOff = { round: (set.backOff?.round ?? 0) + 1, untilMs: event.untilMs, message: event.message };
        break;
      case "GameServerSetStalled":
        draft.stalled = event.message;
        break;
      case "GameServerSetCrashLooped": {
        const { untilMs, mustLiveMs, message } = event;
        const { sinceMs = at.timeMs, round = 0 } = set.crashLoop ?? {};
        draft.crashLoop = { sinceMs, round: round + 1, untilMs, mustLiveMs, message };
        draft.recentStarts = { sinceMs: at.timeMs, readied: 0 };
        updateRevisionOf(state, set, (revision) => {
          revision.crashLoopMs = sinceMs;
        });
        break;
      }
      case "GameServerSetRecovered":
        delete draft.crashLoop;
        delete draft.recentStarts;
        updateRevisionOf(state, set, (revision) => {
          if (crashLoopedWhileNew(revision)) revision.releasedMs = at.timeMs;
          delete revision.crashLoopMs;
        });
        break;
      case "GameServerSetDeletionRequested":
        draft.deletionMs ??= at.timeMs;
        break;
      default:
        event satisfies never;
    }
  });
}

function newFleet({ entity, uid, metadata, spec }: EventOf<"FleetApplied">, at: LogPoint): Fleet {
  return { ...newResource(entity, uid, metadata, at), spec, desiredReplicas: spec.replicas, allocations: "0" };
}

export function evolveFleet(state: StateView, event: Exclude<FleetEvent, SetEvent>, at: LogPoint): Fleet | undefined {
  const fleet = state.fleet(event.entity);
  if (event.type === "FleetApplied" && fleet?.uid !== event.uid) return newFleet(event, at);
  if (!fleet || event.type === "FleetDeleted") return undefined;
  if (event.type === "FleetScaled") return { ...fleet, position: at.position, desiredReplicas: event.to };
  // Immer would walk each of up to 1,000 waiting requests.
  if (event.type === "UnmetDemandCounted") {
    return { ...fleet, position: at.position, demand: demandAfterReport(fleet, event, at.timeMs) };
  }
  return update(fleet, at, (draft) => {
    switch (event.type) {
      case "FleetApplied":
        setManifest(draft, event);
        if (!draft.rollout) break;
        noteRequest(draft.rollout, fleet, event);
        noteChangeCause(draft.rollout, fleet, event);
        break;
      case "FleetReplicasSet":
        setSpec(draft, { ...fleet.spec, replicas: event.to });
        break;
      case "FleetDeletionRequested":
        draft.deletionMs ??= at.timeMs;
        break;
      default:
        event satisfies never;
    }
    // A change to `spec.replicas` resizes the fleet only while no autoscaler owns its size.
    const { replicas } = draft.spec;
    if (replicas !== fleet.spec.replicas && !activeAutoscaler(state, fleet.key)) draft.desiredReplicas = replicas;
  });
}

export function evolveAutoscaler(
  autoscaler: Autoscaler | undefined,
  event: AutoscalerEvent,
  at: LogPoint,
): Autoscaler | undefined {
  if (event.type === "AutoscalerApplied" && autoscaler?.uid !== event.uid) {
    return { ...newResource(event.entity, event.uid, event.metadata, at), spec: event.spec };
  }
  if (!autoscaler || event.type === "AutoscalerDeleted") return undefined;
  if (event.type === "AutoscalerStatusChanged") return { ...autoscaler, position: at.position, status: event.status };
  return update(autoscaler, at, (draft) => {
    switch (event.type) {
      case "AutoscalerApplied":
        setManifest(draft, event);
        break;
      case "AutoscalerDeletionRequested":
        draft.deletionMs ??= at.timeMs;
        break;
      default:
        event satisfies never;
    }
  });
}
