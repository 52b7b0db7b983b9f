// How servers and events are written down in a console history.
import type { Phase, TimelineMark } from "../../../../shared/console/contract.ts";
import type { ServerHistory } from "../../../../shared/console/history.ts";
import { withRunning } from "../../../../shared/domain/canary-odds.ts";
import type { CanaryVerdict } from "../../../../shared/domain/canary-verdicts.ts";
import type { GameServer } from "../../../../shared/domain/entities.ts";
import type { Event, EventType } from "../../../../shared/domain/events.ts";
import { fleetOf } from "../../../../shared/domain/game-server.ts";
import { nameOf } from "../../../../shared/domain/keys.ts";
import { intern } from "../../../../shared/support/intern.ts";
import { getOwn } from "../../../../shared/support/records.ts";
import { keepMatchLabels } from "./match-recorder.ts";

/** These limits are for one server, which may be allocated again and again. */
const MAX_KEYS = 1_000;
const MAX_FORMER_LABELS = 200;

export const phaseOf = (server: GameServer | undefined): Phase => {
  if (!server) return "Deleted";
  return server.deletionMs !== undefined && !server.ending ? "Deleting" : server.state;
};

function appendCapped(list: string[] | undefined, text: string, maxLength: number): string[] {
  if (!list) return [text];
  list.push(text);
  if (list.length > maxLength) list.shift();
  return list;
}

export function addAllocationKey(entry: ServerHistory, key: string): void {
  entry.keys = appendCapped(entry.keys, key, MAX_KEYS);
}

export function updatePorts(entry: ServerHistory, { ports }: GameServer): void {
  // With the port policy None, players connect to the container's port.
  if (ports) entry.ports = intern(ports.flatMap(({ hostPort, containerPort }) => hostPort || containerPort || []));
}

export function updateLabels(entry: ServerHistory, server: GameServer): void {
  for (const [key, value] of Object.entries(entry.labels)) {
    if (getOwn(server.labels, key) === value) continue;
    entry.formerLabels = appendCapped(entry.formerLabels, `${key}=${value}`, MAX_FORMER_LABELS);
  }
  keepMatchLabels(entry);
  const fleet = fleetOf(server);
  entry.labels = server.labels;
  entry.fleet = fleet && nameOf(fleet);
}

export function evidenceOf({ revision, evidence }: CanaryVerdict): TimelineMark["canary"] {
  return { ...evidence, revision, stable: withRunning(evidence.stable), canary: withRunning(evidence.canary) };
}

const MARK_KINDS: Partial<Record<EventType, TimelineMark["kind"]>> = {
  NodeAddressChanged: "address",
  NodeRead: "read",
  NodeRegistered: "note",
  NodeConditionChanged: "note",
  NodeRemoved: "note",
  MigrationSuspected: "suspected",
  MigrationDeadlineMoved: "deadline",
  MigrationCleared: "cleared",
  MigrationConfirmed: "verdict",
  MigrationBrakeEngaged: "suspected",
  MigrationBrakeReleased: "cleared",
  MarkedError: "failure",
  RolloutPaused: "rollout",
  RolloutResumed: "rollout",
  CanaryRetried: "rollout",
  CanaryPromoted: "promoted",
  CanaryRolledBack: "verdict",
  GameServerSetCrashLooped: "failure",
  GameServerSetBackedOff: "failure",
  GameServerSetStalled: "failure",
  GameServerSetRecovered: "cleared",
};

export const kindOfEnding = (reason: string): TimelineMark["kind"] =>
  reason === "NodeMigration" ? "verdict" : "failure";

/** Returns undefined for an event that gets no mark on the timeline. */
export function kindOfMark(event: Event): TimelineMark["kind"] | undefined {
  if (event.type === "MarkedUnhealthy") return kindOfEnding(event.reason);
  if (event.type === "AddressAssigned") return event.message === undefined ? undefined : "address";
  if (event.type === "RolloutStarted") return event.revision === 1 ? "note" : "rollout";
  return MARK_KINDS[event.type];
}
