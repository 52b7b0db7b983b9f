// The sentences that open an explanation.

import { activeAutoscaler } from "../../../../shared/domain/autoscalers.ts";
import {
  describeAddresses,
  describeCondition,
  describeEvent,
  describeTime,
  pluralize,
} from "../../../../shared/domain/describe.ts";
import type {
  Autoscaler,
  Fleet,
  GameServer,
  GameServerSet,
  Node,
  ServerState,
} from "../../../../shared/domain/entities.ts";
import { holdsMatch } from "../../../../shared/domain/game-server.ts";
import { kindOf, nameOf } from "../../../../shared/domain/keys.ts";
import type { MatchEnded } from "../../../../shared/domain/matches.ts";
import { decisiveReadFromMs, migrationPolicy, mismatchCount } from "../../../../shared/domain/migration.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { isShadow } from "../../../../shared/domain/takeover.ts";
import { aboutAvailability, aboutRequests } from "./demand-summary.ts";
import type { TrackedDemand } from "./demand-tracker.ts";
import { aboutCrashLoop, aboutRollout } from "./rollout-summary.ts";
import { aboutSizeNow, describeScaling } from "./sizes.ts";
import type { ServerEnding, SubjectTracker } from "./subject-tracker.ts";

const describeOutcome = ({ outcome, lengthMs }: MatchEnded): string =>
  `${outcome === "Finished" ? "finished" : "was cut short"} after ${Math.round(lengthMs / 1_000)} s`;

function describeMatchAtEnding({ fromState: state, match }: ServerEnding): string {
  if (match) return `A match was on it. The match ${describeOutcome(match)}.`;
  if (state === undefined) return "The history does not show whether a match was on it.";
  if (state === "Allocated") return "No match was on it: the game never confirmed its allocation.";
  if (state === "Reserved") return "It was Reserved, so a match may have been on it.";
  return `No match was on it: it was ${state}.`;
}

function describeMatchNow(state: ServerState): string {
  if (state === "Allocated") return "A match is on it.";
  if (state === "Reserved") return "A match may be on it.";
  return "No match is on it.";
}

function aboutEnding(who: string, ending: ServerEnding): string[] {
  const { timeMs, reason, message } = ending;
  const when = timeMs === undefined ? "before this history begins" : `at ${describeTime(timeMs)}`;
  return [`${who} ended ${when} (${reason}). ${describeMatchAtEnding(ending)}`, `Cause: ${message}`];
}

function aboutOpenSuspicion(server: GameServer, state: StateView, braked: boolean): string[] {
  const { suspicion, placement } = server;
  const node = placement && state.nodeNamed(placement.nodeName);
  const policy = migrationPolicy.of(state);
  if (!suspicion || !placement || !node || !policy) return [];
  const address = describeAddresses([placement.advertised]);
  const what = suspicion.kind === "missing" ? "has been missing from" : "has been replaced on";
  const suspected = `A migration is suspected: ${address} ${what} node ${node.name} since ${describeTime(suspicion.sinceMs)}.`;
  const deadline = `the deadline, ${describeTime(suspicion.deadlineMs)}`;
  if (braked && holdsMatch(server)) {
    return [suspected, `The brake holds the verdict, even past ${deadline}, because many nodes are suspected at once.`];
  }
  const remaining = policy.confirmations - mismatchCount(node, suspicion);
  const wasRead = (node.readMs ?? 0) >= decisiveReadFromMs(suspicion);
  const needs =
    remaining > 1
      ? `${remaining} more mismatching observations, the last a live read at or after ${deadline}`
      : `a ${wasRead ? "fresh " : ""}mismatching live read at or after ${deadline}`;
  return [suspected, `A verdict still needs ${needs}. If the address returns first, nothing happens.`];
}

function aboutEndedServer(tracker: SubjectTracker, server: GameServer, state: StateView): string[] {
  const { ending, deletedMs, addressBackMs } = tracker;
  const who = `Game server ${server.name}`;
  const sentences = ending ? aboutEnding(who, ending) : [`${who} ended before this history begins.`];
  if (deletedMs !== undefined) sentences.push(`It was deleted at ${describeTime(deletedMs)}.`);
  else if (server.deletionMs !== undefined) sentences.push("It is being deleted.");
  else sentences.push(`It is ${server.state}.`);
  if (isShadow(state) && ending?.reason === "NodeMigration") {
    if (addressBackMs !== undefined)
      sentences.push(`Its node had its address again at ${describeTime(addressBackMs)}.`);
    sentences.push("Agones ended it. `matchyard report` says whether Matchyard would have.");
  }
  return sentences;
}

function aboutLiveServer(tracker: SubjectTracker, server: GameServer, state: StateView): string[] {
  const { name, placement, pod } = server;
  const where = placement ? ` at ${placement.advertised.address} on node ${placement.nodeName}` : "";
  const since = describeTime(server.stateSinceMs);
  const sentences = [
    `Game server ${name} is ${server.state}${where}, since ${since}. ${describeMatchNow(server.state)}`,
  ];
  if (pod?.unschedulable && !pod.nodeName) sentences.push(`No node takes its pod: ${pod.unschedulable}`);
  if (server.state === "Scheduled") sentences.push("The game has not yet said that it is ready.");
  sentences.push(...aboutOpenSuspicion(server, state, tracker.braked));
  if (tracker.clearedSuspicions > 0) {
    sentences.push(
      `It came through ${pluralize(tracker.clearedSuspicions, "suspected migration")}: the address returned.`,
    );
  }
  return sentences;
}

const describeMatchesEnded = ({ matchesEnded }: SubjectTracker): string =>
  `Matches ended: ${matchesEnded.Finished} finished, ${matchesEnded.CutShort} cut short.`;

/** A server that becomes Ready again can have many matches. One that ended with the server has been told already. */
function aboutItsMatches(tracker: SubjectTracker): string[] {
  const { lastMatch, ending, matchesEnded } = tracker;
  const sentences: string[] = [];
  if (lastMatch && lastMatch !== ending?.match) {
    const start = describeTime(lastMatch.startedMs);
    sentences.push(`Its match of ${start} ${describeOutcome(lastMatch)} (${lastMatch.reason}).`);
  }
  if (matchesEnded.Finished + matchesEnded.CutShort > 1) sentences.push(describeMatchesEnded(tracker));
  return sentences;
}

function aboutServer(tracker: SubjectTracker, state: StateView): string[] {
  const server = tracker.entity as GameServer;
  const hasEnded = tracker.ending || tracker.deletedMs !== undefined || server.deletionMs !== undefined;
  const sentences = hasEnded ? aboutEndedServer(tracker, server, state) : aboutLiveServer(tracker, server, state);
  sentences.push(...aboutItsMatches(tracker));
  if (tracker.earlierEnding) sentences.push(...aboutEnding("The previous server of this name", tracker.earlierEnding));
  return sentences;
}

function describeServerCounts(servers: GameServer[]): string {
  if (servers.length === 0) return "It has no servers.";
  const countByState = new Map<string, number>();
  for (const { state } of servers) countByState.set(state, (countByState.get(state) ?? 0) + 1);
  const counts = [...countByState].sort().map(([state, count]) => `${count} ${state}`);
  return `It has ${pluralize(servers.length, "server")}: ${counts.join(", ")}.`;
}

/** About the servers of a node, set or fleet. */
function aboutItsServers(tracker: SubjectTracker, state: StateView): string[] {
  const servers = [...state.all("gs")].filter((server) => tracker.includes(server));
  const sentences = [describeServerCounts(servers)];

  const suspects = servers.filter(({ suspicion }) => suspicion);
  const [firstDue] = suspects.sort((a, b) => (a.suspicion?.deadlineMs ?? 0) - (b.suspicion?.deadlineMs ?? 0));
  if (firstDue) {
    sentences.push(`Under suspicion: ${pluralize(suspects.length, "server")}. The first due is ${firstDue.name}.`);
    sentences.push(...aboutOpenSuspicion(firstDue, state, tracker.braked));
    if (tracker.braked && !holdsMatch(firstDue)) sentences.push("The brake is on, so verdicts on matches wait.");
  }

  if (tracker.matchesEnded.Finished + tracker.matchesEnded.CutShort > 0) sentences.push(describeMatchesEnded(tracker));
  const endings = [...tracker.endingsByReason]
    .sort(([, a], [, b]) => b.matches - a.matches || b.servers - a.servers)
    .map(([reason, { servers, matches }]) => `${servers} by ${reason} (${matches || "none"} with a match on)`);
  if (endings.length > 0) sentences.push(`Servers ended: ${endings.join(", ")}.`);

  const cutShort = tracker.latestCutShort.map(
    ({ name, reason, timeMs }) => `gs/${name} (${reason}, ${describeTime(timeMs)})`,
  );
  if (cutShort.length > 0) sentences.push(`Latest matches cut short: ${cutShort.join(", ")}.`);
  return sentences;
}

function describeAutoscalerStatus({ key, name, status }: Autoscaler): string {
  if (!status) return `Autoscaler ${name} has not been evaluated yet.`;
  const limit = status.scalingLimited ? ", at its limit" : "";
  return `${describeEvent({ type: "AutoscalerStatusChanged", entity: key, status })}${limit}.`;
}

function aboutLastScaling({ lastScaling }: SubjectTracker): string[] {
  if (!lastScaling) return [];
  return [`Last scaling, at ${describeTime(lastScaling.timeMs)}: ${describeScaling(lastScaling.event)}.`];
}

function aboutAutoscaler(tracker: SubjectTracker, state: StateView, demand: TrackedDemand, now: number): string[] {
  const autoscaler = tracker.entity as Autoscaler;
  const { name, spec } = autoscaler;
  const sentences =
    tracker.deletedMs === undefined
      ? [
          describeAutoscalerStatus(autoscaler),
          `It has a ${spec.policy.type} policy for fleet ${spec.fleetName}.`,
          ...aboutAvailability(autoscaler, demand),
          ...aboutSizeNow(state, autoscaler, now),
        ]
      : [`Autoscaler ${name} was deleted at ${describeTime(tracker.deletedMs)}.`];
  return [...sentences, ...aboutLastScaling(tracker)];
}

/** Why a fleet has the size that it has. There is nothing to say once it is deleted. */
function aboutFleetSize(tracker: SubjectTracker, state: StateView, now: number): string[] {
  const fleet = state.fleet(tracker.subject);
  if (!fleet) return [];
  const sentences: string[] = [];
  const autoscaler = activeAutoscaler(state, fleet.key);
  if (autoscaler)
    sentences.push(
      `FleetAutoscaler ${autoscaler.name} owns its size.`,
      describeAutoscalerStatus(autoscaler),
      ...aboutSizeNow(state, autoscaler, now),
    );
  return [...sentences, ...aboutLastScaling(tracker)];
}

/** The first sentence about a node, set or fleet. */
function headline({ subject, entity, deletedMs }: SubjectTracker): string {
  const kind = kindOf(subject);
  const title = `${{ node: "Node", fleet: "Fleet" }[kind] ?? "Set"} ${nameOf(subject)}`;
  if (deletedMs !== undefined) return `${title} was deleted at ${describeTime(deletedMs)}.`;
  if (kind === "node") {
    const node = entity as Node;
    return `${title} (UID ${node.uid}) is ${describeCondition(node)}, with ${describeAddresses(node.addresses)}.`;
  }
  const { deletionMs, spec } = entity as Fleet | GameServerSet;
  if (deletionMs !== undefined) return `${title} is being deleted.`;
  const replicas = kind === "fleet" ? (entity as Fleet).desiredReplicas : spec.replicas;
  return `${title} wants ${pluralize(replicas, "replica")}.`;
}

function aboutSubject(tracker: SubjectTracker, state: StateView, demand: TrackedDemand, now: number): string[] {
  const kind = kindOf(tracker.subject);
  if (kind === "gs") return aboutServer(tracker, state);
  if (kind === "fas") return aboutAutoscaler(tracker, state, demand, now);
  const sentences = [headline(tracker)];
  if (kind === "fleet")
    sentences.push(...aboutRollout(tracker, state), ...aboutRequests(demand), ...aboutFleetSize(tracker, state, now));
  if (kind === "gss") sentences.push(...aboutCrashLoop(tracker, state));
  return [...sentences, ...aboutItsServers(tracker, state)];
}

/** `now` is the end of the history that was read, which may be later than its last record. */
export function summarize(tracker: SubjectTracker, state: StateView, demand: TrackedDemand, now: number): string[] {
  const sentences = aboutSubject(tracker, state, demand, now);
  if (tracker.nameUses > 1) sentences.push(`The name has been used ${tracker.nameUses} times.`);
  return sentences;
}
