// The sentences that open an explanation.
import {
  countOf,
  describeAddresses,
  describeCondition,
  describeTime,
} from "../../../../shared/domain/describe-evidence.ts";
import type { Fleet, GameServer, GameServerSet, Node, ServerState } from "../../../../shared/domain/entities.ts";
import { holdsMatch } from "../../../../shared/domain/game-server.ts";
import { kindOf, nameOf } from "../../../../shared/domain/keys.ts";
import { migrationPolicy, mismatches, readableFromMs } from "../../../../shared/domain/migration.ts";
import { isShadow } from "../../../../shared/domain/shadow.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { aboutAutoscaler, aboutFleetSize } from "./sizing.ts";
import type { Ending, Story } from "./story.ts";

function matchOn(state: ServerState | undefined): string {
  if (state === undefined) return "The history does not show whether a match was on it.";
  if (state === "Allocated") return "A match was on it.";
  return state === "Reserved"
    ? "It was Reserved, so a match may have been on it."
    : `No match was on it: it was ${state}.`;
}

function ended(who: string, { timeMs, reason, message, from }: Ending): string[] {
  const when = timeMs === undefined ? "before this history begins" : `at ${describeTime(timeMs)}`;
  return [`${who} ended ${when} (${reason}). ${matchOn(from)}`, `Cause: ${message}`];
}

function openSuspicion(server: GameServer, state: StateView, braked: boolean): string[] {
  const { suspicion, placement } = server;
  const node = placement && state.nodeNamed(placement.nodeName);
  const policy = migrationPolicy.of(state);
  if (!suspicion || !placement || !node || !policy) return [];
  const what = suspicion.kind === "missing" ? "has been missing from" : "has been replaced on";
  const owed = policy.confirmations - mismatches(node, suspicion);
  const deadline = `the deadline, ${describeTime(suspicion.deadlineMs)}`;
  const needs =
    owed > 1
      ? `${owed} more mismatching observations, the last a live read at or after ${deadline}`
      : `a ${(node.readMs ?? 0) >= readableFromMs(suspicion) ? "fresh " : ""}mismatching live read at or after ${deadline}`;
  return [
    `A migration is suspected: ${describeAddresses([placement.advertised])} ${what} node ${node.name} since ${describeTime(suspicion.sinceMs)}.`,
    braked && holdsMatch(server)
      ? `The brake holds the verdict, even past ${deadline}, because many nodes are suspected at once.`
      : `A verdict still needs ${needs}. If the address returns first, nothing happens.`,
  ];
}

const inHindsight = ({ addressBackMs }: Story): string[] => [
  ...(addressBackMs === undefined ? [] : [`Its node had its address again at ${describeTime(addressBackMs)}.`]),
  "Agones ended it. `matchyard report` says whether Matchyard would have.",
];

function aboutServer(story: Story, server: GameServer, state: StateView): string[] {
  const { ending, earlierEnding, deletedMs, cleared } = story;
  const { name, placement, pod } = server;
  const earlier = earlierEnding ? ended("The previous server of this name", earlierEnding) : [];
  if (ending || deletedMs !== undefined || server.deletionMs !== undefined) {
    const standing = server.deletionMs === undefined ? `It is ${server.state}.` : "It is being deleted.";
    const now = deletedMs === undefined ? standing : `It was deleted at ${describeTime(deletedMs)}.`;
    return [
      ...(ending ? ended(`Game server ${name}`, ending) : [`Game server ${name} ended before this history begins.`]),
      now,
      ...(isShadow(state) && ending?.reason === "NodeMigration" ? inHindsight(story) : []),
      ...earlier,
    ];
  }
  const where = placement ? ` at ${placement.advertised.address} on node ${placement.nodeName}` : "";
  const match = { Allocated: "A match is on it.", Reserved: "A match may be on it." }[server.state as string];
  return [
    `Game server ${name} is ${server.state}${where}, since ${describeTime(server.stateSinceMs)}. ${match ?? "No match is on it."}`,
    ...(pod?.unschedulable && !pod.nodeName ? [`No node takes its pod: ${pod.unschedulable}`] : []),
    ...(server.state === "Scheduled" ? ["The game has not yet said that it is ready."] : []),
    ...openSuspicion(server, state, story.braked),
    ...(cleared > 0 ? [`It came through ${countOf(cleared, "suspected migration")}: the address returned.`] : []),
    ...earlier,
  ];
}

function aboutItsServers(story: Story, state: StateView): string[] {
  const servers = [...state.all("gs")].filter((server) => story.has(server));
  const states = new Map<string, number>();
  for (const server of servers) states.set(server.state, (states.get(server.state) ?? 0) + 1);
  const tally = [...states].sort().map(([name, count]) => `${count} ${name}`);
  const sentences = [
    servers.length > 0 ? `It has ${countOf(servers.length, "server")}: ${tally.join(", ")}.` : "It has no servers.",
  ];
  const suspects = servers.filter(({ suspicion }) => suspicion);
  const [first] = suspects.sort((a, b) => (a.suspicion?.deadlineMs ?? 0) - (b.suspicion?.deadlineMs ?? 0));
  if (first) {
    sentences.push(`Under suspicion: ${countOf(suspects.length, "server")}. The first due is ${first.name}.`);
    sentences.push(...openSuspicion(first, state, story.braked));
    if (story.braked && !holdsMatch(first)) sentences.push("The brake is on, so verdicts on matches wait.");
  }
  const endings = [...story.endings]
    .sort(([, a], [, b]) => b.matches - a.matches || b.servers - a.servers)
    .map(([reason, { servers, matches }]) => `${servers} by ${reason} (${matches || "none"} with a match on)`);
  if (endings.length > 0) sentences.push(`Servers ended: ${endings.join(", ")}.`);
  const lost = story.lostMatches.map(({ name, reason, timeMs }) => `gs/${name} (${reason}, ${describeTime(timeMs)})`);
  return lost.length > 0 ? [...sentences, `Latest matches cut short: ${lost.join(", ")}.`] : sentences;
}

function headline({ subject, entity, deletedMs }: Story): string {
  const title = `${{ node: "Node", fleet: "Fleet" }[kindOf(subject)] ?? "Set"} ${nameOf(subject)}`;
  if (deletedMs !== undefined) return `${title} was deleted at ${describeTime(deletedMs)}.`;
  if (kindOf(subject) === "node") {
    const node = entity as Node;
    return `${title} (UID ${node.uid}) is ${describeCondition(node)}, with ${describeAddresses(node.addresses)}.`;
  }
  const { deletionMs, spec } = entity as Fleet | GameServerSet;
  return deletionMs === undefined
    ? `${title} wants ${countOf(kindOf(subject) === "fleet" ? (entity as Fleet).desiredReplicas : spec.replicas, "replica")}.`
    : `${title} is being deleted.`;
}

function aboutSubject(story: Story, state: StateView): string[] {
  const kind = kindOf(story.subject);
  if (kind === "gs") return aboutServer(story, story.entity as GameServer, state);
  if (kind === "fas") return aboutAutoscaler(story);
  const size = kind === "fleet" ? aboutFleetSize(story, state) : [];
  return [headline(story), ...size, ...aboutItsServers(story, state)];
}

export function answerFor(story: Story, state: StateView): string[] {
  const sentences = aboutSubject(story, state);
  return story.lives > 1 ? [...sentences, `The name has been used ${story.lives} times.`] : sentences;
}
