// Replaces users' values in a recording by pseudonyms, so that it can be shared and still be verified.
import { randomBytes } from "node:crypto";
import type { GameServerSpec } from "../../../shared/agones/specs.ts";
import type { Entity, GameServer } from "../../../shared/domain/entities.ts";
import type { Event, EventOf, EventType } from "../../../shared/domain/events.ts";
import { kindOf } from "../../../shared/domain/keys.ts";
import type { State } from "../../../shared/domain/state.ts";
import type { Commit } from "../../../shared/log/record.ts";
import type { Recording } from "./recording.ts";
import { type Hide, pseudonyms, redactFields } from "./redact-values.ts";

const unchanged = <Value>(value: Value): Value => value;

const hideMessage = <Value extends { message?: string }>(value: Value, hide: Hide): Value =>
  value.message === undefined ? value : { ...value, message: hide(value.message) };

const hideMembers = <Value extends { added: string[]; removed: string[] }>(value: Value, hide: Hide): Value => ({
  ...value,
  removed: value.removed.map(hide),
  added: value.added.map(hide),
});

/** Drops an edit's fingerprint. Its digests would let a short value be guessed, and no recomputed rule reads them. */
const withoutEdit = <Value extends { edit?: unknown; ignored?: string[] }>(
  { edit: _edit, ...value }: Value,
  hide: Hide,
) => ({ ...value, ...(value.ignored && { ignored: value.ignored.map(hide) }) }) as Value;

/** For each reason, a pattern for the lifecycle rule's own words, after which its message quotes a runtime's report. */
const WORDS_BEFORE_QUOTE = new Map([
  ["PodRefused", /^/],
  ["PodFailed", /^the pod failed \(.*?\): |^/s],
  ["GameCrashed", /^the game [^:]*(: |$)|^/],
  ["GameFinished", /^the game [^:]*(: |$)|^/],
]);

/** Hides only the quoted part of a message. The result is what the rule would say about the redacted report. */
function hideQuotedReport<Value extends { reason: string; message: string }>(value: Value, hide: Hide): Value {
  const words = WORDS_BEFORE_QUOTE.get(value.reason)?.exec(value.message)?.[0];
  return words === undefined ? value : { ...value, message: words + hide(value.message.slice(words.length)) };
}

/** A new type of event does not compile until it is given a line here. */
const REDACTIONS: { [Type in EventType]: (event: EventOf<Type>, hide: Hide) => EventOf<Type> } = {
  NodeRegistered: unchanged,
  NodeAddressChanged: unchanged,
  NodeAddressesAwaited: unchanged,
  NodeRead: unchanged,
  NodeConditionChanged: unchanged,
  NodeRemoved: unchanged,
  PodCreated: unchanged,
  PodRefused: hideMessage,
  PodUnschedulable: unchanged,
  PodScheduled: unchanged,
  PodIpAssigned: unchanged,
  ContainerStarted: unchanged,
  ContainerExited: hideMessage,
  PodFailed: hideMessage,
  PodTerminating: unchanged,
  PodDeleted: unchanged,
  ObjectObserved: withoutEdit,
  ObjectDeleted: unchanged,
  GameServerApplied: redactFields,
  GameServerCreated: unchanged,
  PortsAssigned: unchanged,
  AddressAssigned: unchanged,
  MigrationSuspected: unchanged,
  MigrationDeadlineMoved: unchanged,
  MigrationCleared: unchanged,
  MigrationConfirmed: unchanged,
  Readied: unchanged,
  Reserved: unchanged,
  ReservationExpired: unchanged,
  Allocated: redactFields,
  MetadataChanged: redactFields,
  CounterChanged: unchanged,
  ListChanged: hideMembers,
  PlayersChanged: hideMembers,
  MarkedUnhealthy: hideQuotedReport,
  EndingExplained: unchanged,
  MarkedError: hideQuotedReport,
  ShutdownRequested: hideQuotedReport,
  GameServerDeletionRequested: hideQuotedReport,
  MatchEnded: unchanged,
  GameServerRecycled: unchanged,
  GameServerDeleted: unchanged,
  GameServerSetApplied: redactFields,
  GameServerSetScaled: unchanged,
  GameServerSetReconfigured: unchanged,
  GameServerSetDeletionRequested: unchanged,
  GameServerSetBackedOff: unchanged,
  GameServerSetStalled: unchanged,
  GameServerSetCrashLooped: unchanged,
  GameServerSetRecovered: unchanged,
  GameServerSetDeleted: unchanged,
  FleetApplied: redactFields,
  FleetReplicasSet: unchanged,
  FleetDeletionRequested: unchanged,
  FleetScaled: unchanged,
  UnmetDemandCounted: unchanged,
  FleetDeleted: unchanged,
  RolloutStarted: unchanged,
  RolloutPaused: unchanged,
  RolloutResumed: unchanged,
  CanaryPromoted: unchanged,
  CanaryRolledBack: unchanged,
  CanaryRetried: unchanged,
  AutoscalerApplied: redactFields,
  AutoscalerStatusChanged: unchanged,
  AutoscalerDeletionRequested: unchanged,
  AutoscalerDeleted: unchanged,
  AllocationPolicyApplied: redactFields,
  AllocationPolicyDeletionRequested: unchanged,
  AllocationPolicyDeleted: unchanged,
  AllocationKeyAnswered: unchanged,
  AllocationKeyForwarded: unchanged,
  AllocationKeyAnsweredRemotely: redactFields,
  AllocationKeyReleased: unchanged,
  MigrationBrakeEngaged: unchanged,
  MigrationBrakeReleased: unchanged,
  PolicySet: unchanged,
  HorizonMoved: unchanged,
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
    if (server.ending) server.ending = hideQuotedReport(server.ending, hide);
    if (server.podRefusal) server.podRefusal = hide(server.podRefusal);
    if (server.pod?.exit) server.pod.exit = hideMessage(server.pod.exit, hide);
    if (server.pod?.failure) server.pod.failure = hideMessage(server.pod.failure, hide);
    return server;
  };
  const redactEntity = (entity: Entity): Entity => {
    if (kindOf(entity.key) === "policy") return entity;
    return kindOf(entity.key) === "gs" ? redactServer(entity as GameServer) : redactFields(entity, hide);
  };
  for (const entity of [...state.entities()]) state.put(entity.key, redactEntity(entity));
}

/**
 * Changes the recording's base in place, so only the result may be used afterwards. The key of the pseudonyms is never
 * stored, so not even a short value can be found by guessing.
 */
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
