// Decides whether a change to a node's addresses is a real migration, or a passing fault of the cloud's API.
//
// A server whose advertised address is no longer on its node first comes under suspicion. The suspicion is cleared if
// the address returns. It is confirmed, which ends the server, only when all of these hold:
//
// 1. The grace period is over.
// 2. Enough consecutive observations of the node have lacked the address.
// 3. The last of them is a recent live read, made after the grace period.
// 4. The server has no match on it, or the brake is off (see brake.ts).
//
// No timer is involved. Only a logged observation can confirm a suspicion, so an outage confirms nothing.
import { bestAddress } from "../../../shared/domain/addresses.ts";
import type { GameServer, Node, Placement, Suspicion } from "../../../shared/domain/entities.ts";
import { type Event, type Evidence, isGameplayEvent } from "../../../shared/domain/events.ts";
import { holdsMatch, isBeforeReady, isLive, podHasEnded } from "../../../shared/domain/game-server.ts";
import { serversByNode } from "../../../shared/domain/indexes.ts";
import { BRAKE_KEY, type EntityKey, kindOf, nameOf, nodeKey } from "../../../shared/domain/keys.ts";
import {
  addressStatusOf,
  decisiveReadFromMs,
  isSuspect,
  type MigrationPolicy,
  migrationPolicy,
  mismatchCount,
  suspectsByNode,
} from "../../../shared/domain/migration.ts";
import { type Controller, nothing } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { afterAdoption } from "../../../shared/domain/takeover.ts";
import { brakeController, isBrakeOn } from "./brake.ts";

/** An older read says nothing about the present: the address may have returned while the runtime was away. */
const MAX_READ_AGE_MS = 15_000;

/** Everything that one decision about one server looks at. */
interface MigrationContext {
  state: StateView;
  server: GameServer;
  /** The node and the address that the server was given. */
  placement: Placement;
  /** The node that the pod is on now. */
  node: Node;
  policy: MigrationPolicy;
  now: number;
}

/** The address is either `missing`, or has `changed` to another one of its type. */
type MismatchKind = Suspicion["kind"];

// The decision

function decideForServer(state: StateView, server: GameServer, nodeName: string, now: number): Event[] {
  const { placement, suspicion } = server;
  const node = state.nodeNamed(nodeName);
  const policy = migrationPolicy.of(state);
  if (!policy || placement?.nodeUid === undefined || !isLive(server)) return [];

  if (node && !node.deleting && !podHasEnded(server)) {
    return checkAddress({ state, server, placement, node, policy, now });
  }

  // The pod or its node is going away, so the lifecycle rule will give the verdict. An open suspicion is dropped.
  if (!suspicion) return [];
  const reason = podHasEnded(server) ? "PodEnding" : "NodeDeleted";
  const cause = reason === "PodEnding" ? "the pod is ending" : `node ${nodeName} is being deleted`;
  const message = `${cause}, so the pod's own fate decides`;
  const evidence = evidenceOf({ placement, node, policy }, 0, suspicion.deadlineMs);
  return [{ type: "MigrationCleared", entity: server.key, reason, message, evidence }];
}

/** Compares the address that players were given with those that the node has now. */
function checkAddress(context: MigrationContext): Event[] {
  const { server, node } = context;
  const { suspicion } = server;
  const status = addressStatusOf(server, node);
  if (status === "moved") return confirmMove(context);

  const betterAddress = preferPublicAddress(context);
  if (status === "listed") {
    return suspicion ? [clearSuspicion(context, suspicion), ...betterAddress] : betterAddress;
  }

  // The address is missing or has changed. That does not matter to a server that is about to get a better one.
  if (betterAddress.length > 0) return betterAddress;
  if (!suspicion) return [raiseSuspicion(context, status)];
  if (hasFlapped(context, suspicion)) return [clearSuspicion(context, suspicion), raiseSuspicion(context, status)];
  return reviewSuspicion(context, suspicion, status);
}

// Suspicions

function raiseSuspicion(context: MigrationContext, kind: MismatchKind): Event {
  const { server, node, now } = context;
  return {
    type: "MigrationSuspected",
    entity: server.key,
    kind,
    message: describeMismatch(context, kind),
    evidence: evidenceOf(context, 1, deadlineOf(context, kind, now)),
    sinceMs: now,
    observation: node.observations,
  };
}

function clearSuspicion(context: MigrationContext, suspicion: Suspicion): Event {
  const { type, address } = context.placement.advertised;
  return {
    type: "MigrationCleared",
    entity: context.server.key,
    reason: "AddressBack",
    message: `${type} ${address} came back to node ${context.node.name}`,
    evidence: evidenceOf(context, 0, suspicion.deadlineMs),
  };
}

/** Whether the address came back and was lost again before this service looked. The grace period then starts afresh. */
function hasFlapped({ node, placement }: MigrationContext, suspicion: Suspicion): boolean {
  const { address } = placement.advertised;
  return node.lost.some((loss) => loss.address === address && loss.observation > suspicion.observation);
}

/** Moves the deadline of an open suspicion, confirms the suspicion, or leaves it open. */
function reviewSuspicion(context: MigrationContext, suspicion: Suspicion, kind: MismatchKind): Event[] {
  const { state, server, node, policy, now } = context;
  const deadlineMs = deadlineOf(context, kind, suspicion.sinceMs);
  const count = mismatchCount(node, suspicion);
  const mismatch = describeMismatch(context, kind);
  const evidence = evidenceOf(context, count, deadlineMs);

  if (deadlineMs !== suspicion.deadlineMs || kind !== suspicion.kind) {
    const message = `${mismatch}; ${explainDeadline(context, kind, deadlineMs - suspicion.sinceMs)}`;
    return [{ type: "MigrationDeadlineMoved", entity: server.key, kind, message, evidence, revisedMs: now }];
  }

  if (!hasEnoughEvidence(context, suspicion)) return [];
  if (holdsMatch(server) && isBrakeOn(state, policy)) return [];

  const seconds = Math.round((now - suspicion.sinceMs) / 1000);
  const message = `${mismatch}, for ${seconds} s and in ${count} ${count === 1 ? "observation" : "observations"}`;
  return confirmMigration(context, kind === "missing" ? "AddressMissing" : "AddressChanged", message, evidence);
}

function hasEnoughEvidence({ node, policy, now }: MigrationContext, suspicion: Suspicion): boolean {
  // One confirmation and no grace period is Agones's rule: the observation that raised the suspicion is enough.
  const isAgonesRule = policy.confirmations === 1 && suspicion.deadlineMs === suspicion.sinceMs;
  if (isAgonesRule && now - suspicion.sinceMs <= MAX_READ_AGE_MS) return true;

  if (mismatchCount(node, suspicion) < policy.confirmations) return false;
  // The last observation must be a live read, since a watch may be stale.
  if (node.readMs === undefined) return false;
  const wasReadAfterDeadline = node.readMs >= decisiveReadFromMs(suspicion);
  const isReadRecent = now - node.readMs <= MAX_READ_AGE_MS;
  return wasReadAfterDeadline && isReadRecent;
}

// Grace periods

const toMs = (seconds: number): number => Math.round(seconds * 1000);

/** A match gets the longer grace period while its node is Ready and no other address has replaced its own. */
function graceSecondsOf({ server, node, policy }: MigrationContext, kind: MismatchKind): number {
  const getsLongerGrace = kind === "missing" && holdsMatch(server) && node.ready;
  return getsLongerGrace ? policy.allocatedGraceSeconds : policy.graceSeconds;
}

/** Every decision works this out again, so a server that is allocated during a suspicion gets the longer grace. */
function deadlineOf(context: MigrationContext, kind: MismatchKind, sinceMs: number): number {
  const { state, server, policy } = context;
  const deadlineMs = sinceMs + toMs(graceSecondsOf(context, kind));
  const brake = state.get("brake", BRAKE_KEY);
  const wasReleasedMeanwhile = brake !== undefined && !brake.engaged && brake.sinceMs >= sinceMs;
  if (!wasReleasedMeanwhile || !holdsMatch(server)) return deadlineMs;
  // Nodes get their addresses back one at a time, and the first few release the brake. Give the others a full grace
  // period from then.
  return Math.max(deadlineMs, brake.sinceMs + toMs(policy.graceSeconds));
}

// Verdicts

/** Another node, or another UID of the same node, is proof by itself and needs no grace period. */
function confirmMove(context: MigrationContext): Event[] {
  const { node, placement, now } = context;
  const evidence = evidenceOf(context, 1, now);
  if (node.name === placement.nodeName) {
    const message = `node ${node.name} has UID ${node.uid}, and had ${placement.nodeUid}`;
    return confirmMigration(context, "NodeReplaced", message, evidence);
  }
  const message = `the pod is on node ${node.name}, and was on ${placement.nodeName}`;
  return confirmMigration(context, "PodMoved", message, evidence);
}

function confirmMigration(context: MigrationContext, reason: string, message: string, evidence: Evidence): Event[] {
  const entity = context.server.key;
  const confirmed: Event = { type: "MigrationConfirmed", entity, reason, message, evidence };
  if (isBeforeReady(context.server)) {
    // No player knows this server's address yet, so it can take the node's new one. If there is none, it waits.
    const reassigned = reassignAddress(context, "its node migrated before it was Ready");
    return reassigned.length > 0 ? [confirmed, ...reassigned] : [];
  }
  return [
    confirmed,
    { type: "MarkedUnhealthy", entity, reason: "NodeMigration", message: `Node migration occurred: ${message}` },
  ];
}

/**
 * A server that started while its node had no public address took a private one. It gets the public address when that
 * returns, unless it has a match, whose players hold the private one.
 */
function preferPublicAddress(context: MigrationContext): Event[] {
  const { server, placement, node } = context;
  const isPrivate = placement.advertised.type.startsWith("Internal");
  if (!isPrivate || holdsMatch(server)) return [];
  const hasPublicAddress = bestAddress(node.addresses)?.type.startsWith("External");
  return hasPublicAddress ? reassignAddress(context, "its node now has a public address") : [];
}

/** Gives the server its node's best address, if the node has any. */
function reassignAddress({ server, node }: MigrationContext, message: string): Event[] {
  const { name: nodeName, uid: nodeUid, addresses } = node;
  const advertised = bestAddress(addresses);
  if (!advertised) return [];
  return [{ type: "AddressAssigned", entity: server.key, nodeName, nodeUid, advertised, addresses, message }];
}

// What the events say

/** `count` is the number of consecutive observations that lacked the address. */
function evidenceOf(
  { placement, node, policy }: { placement: Placement; node: Node | undefined; policy: MigrationPolicy },
  count: number,
  deadlineMs: number,
): Evidence {
  return {
    advertised: placement.advertised,
    nodeName: node?.name ?? placement.nodeName,
    ...(node && { seen: node.addresses, nodeUid: node.uid, nodeReady: node.ready }),
    count,
    ...(node?.readMs !== undefined && { readMs: node.readMs }),
    deadlineMs,
    policy,
  };
}

function describeMismatch({ placement: { advertised }, node }: MigrationContext, kind: MismatchKind): string {
  if (kind === "missing") return `${advertised.type} ${advertised.address} is missing from node ${node.name}`;
  const replacements = node.addresses.filter(({ type }) => type === advertised.type).map(({ address }) => address);
  return `${advertised.type} ${advertised.address} of node ${node.name} changed to ${replacements.join(", ")}`;
}

/** `waitMs` is the time from the start of the suspicion to its new deadline. */
function explainDeadline(context: MigrationContext, kind: MismatchKind, waitMs: number): string {
  const { server, node } = context;
  const graceSeconds = graceSecondsOf(context, kind);
  if (waitMs > toMs(graceSeconds)) return "the brake has just been released";
  return `a ${server.state} server on a ${node.ready ? "Ready" : "NotReady"} node gets ${graceSeconds} s`;
}

// When the rule runs

const allServers = (state: StateView): EntityKey[] => Array.from(state.all("gs"), (server) => server.key);

function allSuspects(state: StateView): EntityKey[] {
  const suspects = state.index(suspectsByNode);
  return [...suspects.names()].flatMap((nodeName) => [...suspects.of(nodeName).keys()]);
}

export const migrationController: Controller = afterAdoption({
  rule: {
    name: "migration",
    version: 1,
    logsInput: true,
    decide(state, key, { now }) {
      const server = state.server(key);
      const nodeName = server?.pod?.nodeName;
      if (!server || nodeName === undefined) return nothing;
      // The decision is void if the node, the policy or the brake changes before it is logged.
      const dependsOn = [nodeKey(nodeName), migrationPolicy.key, BRAKE_KEY];
      return { events: decideForServer(state, server, nodeName, now), dependsOn, result: undefined };
    },
  },
  subjects: allServers,
  affectedBy(state, { event, after }) {
    const { entity } = event;
    // The events of ordinary play matter only to a server under suspicion, whose grace period they may change.
    if (kindOf(entity) === "gs") return isGameplayEvent(event) && !isSuspect(after) ? [] : [entity];
    if (kindOf(entity) === "node") return state.index(serversByNode).of(nameOf(entity)).keys();
    if (entity === BRAKE_KEY) return allSuspects(state);
    if (entity === migrationPolicy.key) return allServers(state);
    return [];
  },
});

export const migrationControllers = [migrationController, brakeController];
