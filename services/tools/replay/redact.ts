import { randomBytes } from "node:crypto";
import type { GameServerSpec } from "../../../shared/agones/specs.ts";
import type { Entity, GameServer } from "../../../shared/domain/entities.ts";
import type { Event, EventOf, EventType } from "../../../shared/domain/events.ts";
import { kindOf } from "../../../shared/domain/keys.ts";
import type { State } from "../../../shared/domain/state.ts";
import type { Commit } from "../../../shared/log/record.ts";
import type { Recording } from "./recording.ts";
import { type Hide, pseudonyms, redactFields } from "./redact-values.ts";

const kept = <Value>(value: Value): Value => value;

const report = <Value extends { message?: string }>(value: Value, hide: Hide): Value =>
  value.message === undefined ? value : { ...value, message: hide(value.message) };

const members = <Value extends { added: string[]; removed: string[] }>(value: Value, hide: Hide): Value => ({
  ...value,
  removed: value.removed.map(hide),
  added: value.added.map(hide),
});

/** A fingerprint's digests would let a short value be guessed, and no recomputed rule reads them. */
const withoutEdit = <Value extends { edit?: unknown; ignored?: string[] }>(
  { edit: _edit, ...value }: Value,
  hide: Hide,
) => ({ ...value, ...(value.ignored && { ignored: value.ignored.map(hide) }) }) as Value;

/** By reason, the lifecycle rule's own words before it quotes a runtime's report. */
const BEFORE_QUOTE = new Map([
  ["PodRefused", /^/],
  ["PodFailed", /^the pod failed \(.*?\): |^/s],
  ["GameCrashed", /^the game [^:]*(: |$)|^/],
  ["GameFinished", /^the game [^:]*(: |$)|^/],
]);

/** Hides the quote alone, which gives what the rule would say of the redacted report. */
function verdict<Value extends { reason: string; message: string }>(value: Value, hide: Hide): Value {
  const words = BEFORE_QUOTE.get(value.reason)?.exec(value.message)?.[0];
  return words === undefined ? value : { ...value, message: words + hide(value.message.slice(words.length)) };
}

/** A new type of event does not compile until it is given a line here. */
const REDACTIONS: { [Type in EventType]: (event: EventOf<Type>, hide: Hide) => EventOf<Type> } = {
  NodeRegistered: kept,
  NodeAddressChanged: kept,
  NodeAddressesAwaited: kept,
  NodeRead: kept,
  NodeConditionChanged: kept,
  NodeRemoved: kept,
  PodCreated: kept,
  PodRefused: report,
  PodUnschedulable: kept,
  PodScheduled: kept,
  PodIpAssigned: kept,
  ContainerStarted: kept,
  ContainerExited: report,
  PodFailed: report,
  PodTerminating: kept,
  PodDeleted: kept,
  ObjectObserved: withoutEdit,
  ObjectDeleted: kept,
  GameServerApplied: redactFields,
  GameServerCreated: kept,
  PortsAssigned: kept,
  AddressAssigned: kept,
  MigrationSuspected: kept,
  MigrationDeadlineMoved: kept,
  MigrationCleared: kept,
  MigrationConfirmed: kept,
  Readied: kept,
  Reserved: kept,
  ReservationExpired: kept,
  Allocated: redactFields,
  MetadataChanged: redactFields,
  CounterChanged: kept,
  ListChanged: members,
  PlayersChanged: members,
  MarkedUnhealthy: verdict,
  EndingExplained: kept,
  MarkedError: verdict,
  ShutdownRequested: verdict,
  GameServerDeletionRequested: verdict,
  GameServerRecycled: kept,
  GameServerDeleted: kept,
  GameServerSetApplied: redactFields,
  GameServerSetScaled: kept,
  GameServerSetReconfigured: kept,
  GameServerSetDeletionRequested: kept,
  GameServerSetBackedOff: kept,
  GameServerSetStalled: kept,
  GameServerSetDeleted: kept,
  FleetApplied: redactFields,
  FleetReplicasSet: kept,
  FleetDeletionRequested: kept,
  FleetScaled: kept,
  FleetDeleted: kept,
  AutoscalerApplied: redactFields,
  AutoscalerStatusChanged: kept,
  AutoscalerDeletionRequested: kept,
  AutoscalerDeleted: kept,
  AllocationPolicyApplied: redactFields,
  AllocationPolicyDeletionRequested: kept,
  AllocationPolicyDeleted: kept,
  AllocationKeyAnswered: kept,
  AllocationKeyForwarded: kept,
  AllocationKeyAnsweredRemotely: redactFields,
  AllocationKeyReleased: kept,
  MigrationBrakeEngaged: kept,
  MigrationBrakeReleased: kept,
  PolicySet: kept,
  HorizonMoved: kept,
};

const redactEvent = (event: Event, hide: Hide): Event =>
  (REDACTIONS[event.type] as (event: Event, hide: Hide) => Event)(event, hide);

const redactCommit = (commit: Commit, hide: Hide): Commit => ({
  ...commit,
  ...("input" in commit && { input: redactFields(commit.input, hide) }),
  events: commit.events.map((event) => redactEvent(event, hide)),
});

function redactState(state: State, hide: Hide): void {
  // The members of a set must go on sharing one spec, or the snapshot would repeat it for each.
  const specs = new Map<GameServerSpec, GameServerSpec>();
  const redactServer = ({ spec, ...rest }: GameServer): GameServer => {
    const server = { ...redactFields(rest, hide), spec: specs.get(spec) ?? redactFields(spec, hide) };
    specs.set(spec, server.spec);
    if (server.object) server.object = withoutEdit(server.object, hide);
    if (server.ending) server.ending = verdict(server.ending, hide);
    if (server.podRefusal) server.podRefusal = hide(server.podRefusal);
    if (server.pod?.exit) server.pod.exit = report(server.pod.exit, hide);
    if (server.pod?.failure) server.pod.failure = report(server.pod.failure, hide);
    return server;
  };
  const redactEntity = (entity: Entity): Entity => {
    if (kindOf(entity.key) === "policy") return entity;
    return kindOf(entity.key) === "gs" ? redactServer(entity as GameServer) : redactFields(entity, hide);
  };
  for (const entity of [...state.entities()]) state.put(entity.key, redactEntity(entity));
}

/** Takes the recording over. The key is never stored, so not even a short value can be found by guessing. */
export function redact(recording: Recording): Recording {
  const hide = pseudonyms(randomBytes(32));
  redactState(recording.base, hide);
  async function* records() {
    for await (const record of recording.records) {
      yield { ...record, commits: record.commits.map((commit) => redactCommit(commit, hide)) };
    }
  }
  return { ...recording, redacted: true, records: records() };
}
