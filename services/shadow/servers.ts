import { GAME_SERVERS, type KubeObject, PODS } from "../../shared/agones/kube-objects.ts";
import { ROLE, ROLE_LABEL } from "../../shared/agones/names.ts";
import { isLive } from "../../shared/domain/game-server.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { WakeAtMs } from "../../shared/domain/rule.ts";
import { type RuntimeContext, report } from "../../shared/kube/context.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { type KubePod, slimPod } from "../../shared/kube/kube-pod.ts";
import type { KubeNode } from "../../shared/kube/node-facts.ts";
import { PodReports, reportPod } from "../../shared/kube/pod-reports.ts";
import type { RunningService } from "../../shared/service/service.ts";
import { wallTimeOf } from "../../shared/support/wall-time.ts";
import { Causes } from "./causes.ts";
import { follow, keyOf, reportObject } from "./follow.ts";
import { isMigration } from "./rules/cause.ts";
import { recordMissedEnding, recordServer, type Scene, setOf, statusOf } from "./rules/servers.ts";
import { controllerOf, type Sighting } from "./rules/sighting.ts";

/** Each kind has its own watch, so news of one moment comes in any order. This long is given for the rest of it. */
const STRAGGLERS_MS = 2_000;
const LOOK_AGAIN_MS = 100;

const hasEnded = (pod: KubePod | undefined): boolean =>
  !pod ||
  pod.metadata.deletionTimestamp !== undefined ||
  ["Failed", "Succeeded"].includes(pod.status?.phase ?? "") ||
  (pod.status?.containerStatuses ?? []).some(({ state }) => state?.terminated);

/** A member's pod template is logged with its set, and is most of the object. */
const slimServer = (server: KubeObject): KubeObject =>
  controllerOf(server, "GameServerSet") ? { ...server, spec: { ...server.spec, template: undefined } } : server;

/** Records GameServers with their Pods, and what Agones says of their endings. */
export function recordServers(
  context: RuntimeContext,
  { nodes, sets }: { nodes: Informer<KubeNode>; sets: Informer<KubeObject> },
  othersListed: Promise<unknown>,
): RunningService {
  const { reader, clock } = context;
  const servers = new Informer<KubeObject>({ ...context, type: GAME_SERVERS, slim: slimServer });
  const pods = new Informer<KubePod>({ ...context, type: PODS, labelSelector: `${ROLE_LABEL}=${ROLE}`, slim: slimPod });
  const causes = new Causes(context);
  const podReports = new PodReports(context, pods);
  const podEndedMs = new Map<EntityKey, number>();

  function scene(server: KubeObject): Scene {
    const { address, nodeName } = statusOf(server);
    const listed = nodes.get(undefined, nodeName)?.status?.addresses;
    return {
      podHadEnded: hasEnded(pods.get(server.metadata.namespace, server.metadata.name)),
      addressWasOff: listed?.every((each) => each.address !== address) ?? false,
    };
  }

  /** Its set, its node or Agones's reason is still to come. */
  function waitFor(sighting: Sighting, arrivedMs: number): WakeAtMs {
    const { state } = reader;
    const { key, object } = sighting;
    const logged = state.server(key);
    const owner = controllerOf(object, "GameServerSet");
    const status = statusOf(object);
    const lacksSet = !logged && owner && !setOf(state, sighting);
    const lacksNode = !state.nodeNamed(status.nodeName) && nodes.get(undefined, status.nodeName);
    const setIsComing = lacksSet && sets.get(object.metadata.namespace, owner.name)?.metadata.uid === owner.uid;
    if (lacksNode || setIsComing) return clock.now() + LOOK_AGAIN_MS;
    const lacksCause = status.state === "Unhealthy" && (!logged || isLive(logged)) && !causes.of(object.metadata.uid);
    const untilMs = arrivedMs + STRAGGLERS_MS;
    return (lacksSet || lacksCause) && clock.monotonic() < untilMs ? wallTimeOf(clock, untilMs) : undefined;
  }

  async function record(sighting: Sighting & Scene, arrivedMs: number): Promise<WakeAtMs> {
    const wakeAtMs = waitFor(sighting, arrivedMs);
    if (wakeAtMs !== undefined) return wakeAtMs;
    const { key, object, podHadEnded } = sighting;
    const logged = reader.state.server(key);
    const cause = causes.of(object.metadata.uid);
    const pod = pods.get(object.metadata.namespace, object.metadata.name);
    // A crash is told before the ending that it caused, and a pod that Agones deleted after it.
    const isCrash = podHadEnded && !isMigration(cause) && statusOf(object).state === "Unhealthy";
    if (logged && pod && (isCrash || !hasEnded(pod))) await reportPod(context, logged, pod);
    return reportObject(context, recordServer, { ...sighting, cause });
  }

  async function afterwards(key: EntityKey): Promise<WakeAtMs> {
    const server = reader.state.server(key);
    const heldUntilMs = (podEndedMs.get(key) ?? -Infinity) + STRAGGLERS_MS;
    if (server && isLive(server) && clock.monotonic() < heldUntilMs) return wallTimeOf(clock, heldUntilMs);
    podEndedMs.delete(key);
    await causes.explain(key);
    return podReports.work(key);
  }

  async function beforeGone(key: EntityKey, uid: string): Promise<void> {
    const cause = causes.of(uid);
    if (cause) await report(context, recordMissedEnding, { key, uid, cause });
    await causes.explain(key);
    await podReports.work(key);
  }

  // The servers are listed last, so that their scenes are complete.
  const listed = Promise.all([othersListed, pods.start(), causes.mirror.start()]).then(() =>
    context.signal.aborted ? undefined : servers.start(),
  );
  const following = follow(context, {
    ...{ kind: "gs", type: GAME_SERVERS, mirror: servers, listed },
    gist: (server) => `${server.status?.state} ${server.status?.address} ${server.metadata.deletionTimestamp}`,
    ...{ scene, record, beforeGone, afterwards },
  });
  causes.onNews.add((key) => following.queue.mark(key));
  pods.onChange.add(({ item, deleted }) => {
    const key = keyOf("gs", item.metadata);
    if ((deleted || hasEnded(item)) && !podEndedMs.has(key)) podEndedMs.set(key, clock.monotonic());
    following.queue.mark(key);
  });
  return {
    notReadyReason: () => pods.notReadyReason ?? causes.mirror.notReadyReason ?? servers.notReadyReason,
    async stop() {
      causes.stop();
      await Promise.all([following.stop(), servers.stop(), pods.stop(), causes.mirror.stop()]);
    },
  };
}
