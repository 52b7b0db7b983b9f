import type { GameServer } from "../../../shared/domain/entities.ts";
import { type Event, isPlay } from "../../../shared/domain/events.ts";
import { isLive, podHasEnded } from "../../../shared/domain/game-server.ts";
import { serversByNode } from "../../../shared/domain/indexes.ts";
import { BRAKE_KEY, type EntityKey, kindOf, nameOf, nodeKey } from "../../../shared/domain/keys.ts";
import { addressStatusOf, isSuspect, migrationPolicy, suspectsByNode } from "../../../shared/domain/migration.ts";
import { type Controller, nothing } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { afterAdoption } from "../../../shared/domain/takeover.ts";
import { brakeController } from "./brake.ts";
import { type Case, evidenceOf } from "./case.ts";
import { clear, flapped, pursue, suspect } from "./suspicion.ts";
import { confirmMove, preferPublicAddress } from "./verdict.ts";

function judge(matter: Case): Event[] {
  const { server, node } = matter;
  const { suspicion } = server;
  const standing = addressStatusOf(server, node);
  if (standing === "moved") return confirmMove(matter);
  const readdressed = preferPublicAddress(matter);
  if (standing === "listed") return [...(suspicion ? [clear(matter, suspicion)] : []), ...readdressed];
  if (readdressed.length > 0) return readdressed;
  if (!suspicion) return [suspect(matter, standing)];
  if (flapped(matter, suspicion)) return [clear(matter, suspicion), suspect(matter, standing)];
  return pursue(matter, suspicion, standing);
}

function eventsFor(state: StateView, server: GameServer, nodeName: string, now: number): Event[] {
  const { placement, suspicion } = server;
  const node = state.nodeNamed(nodeName);
  const policy = migrationPolicy.of(state);
  if (!policy || placement?.nodeUid === undefined || !isLive(server)) return [];
  if (node && !node.deleting && !podHasEnded(server)) return judge({ state, server, placement, node, policy, now });
  if (!suspicion) return [];
  const [reason, what] = podHasEnded(server)
    ? ["PodEnding", "the pod is ending"]
    : ["NodeDeleted", `node ${nodeName} is being deleted`];
  const evidence = evidenceOf({ placement, node, policy }, 0, suspicion.deadlineMs);
  return [
    {
      type: "MigrationCleared",
      entity: server.key,
      reason,
      message: `${what}, so the pod's own fate decides`,
      evidence,
    },
  ];
}

const allServers = (state: StateView): EntityKey[] => Array.from(state.all("gs"), (server) => server.key);

function allSuspects(state: StateView): EntityKey[] {
  const suspects = state.index(suspectsByNode);
  return [...suspects.names()].flatMap((name) => [...suspects.of(name).keys()]);
}

/** Decides, server by server, whether a change to its node is real. */
export const migrationController: Controller = afterAdoption({
  rule: {
    name: "migration",
    version: 1,
    logsInput: true,
    decide(state, key, { now }) {
      const server = state.server(key);
      const nodeName = server?.pod?.nodeName;
      if (!server || nodeName === undefined) return nothing;
      const dependsOn = [nodeKey(nodeName), migrationPolicy.key, BRAKE_KEY];
      return { events: eventsFor(state, server, nodeName, now), dependsOn, result: undefined };
    },
  },
  subjects: allServers,
  affectedBy(state, { event, after }) {
    const { entity } = event;
    if (kindOf(entity) === "gs") return isPlay(event) && !isSuspect(after) ? [] : [entity];
    if (kindOf(entity) === "node") return state.index(serversByNode).of(nameOf(entity)).keys();
    if (entity === BRAKE_KEY) return allSuspects(state);
    return entity === migrationPolicy.key ? allServers(state) : [];
  },
});

export const migrationControllers = [migrationController, brakeController];
