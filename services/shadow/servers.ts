import { GAME_SERVERS, type KubeObject, PODS } from "../../shared/agones/kube-objects.ts";
import { ROLE, ROLE_LABEL } from "../../shared/agones/names.ts";
import { isLive } from "../../shared/domain/game-server.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { WakeAtMs } from "../../shared/domain/rule.ts";
import { type KubeContext, report } from "../../shared/kube/context.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { type KubePod, slimPod } from "../../shared/kube/kube-pod.ts";
import type { KubeNode } from "../../shared/kube/node-facts.ts";
import { PodReports, reportPod } from "../../shared/kube/pod-reports.ts";
import type { RunningService } from "../../shared/service/service.ts";
import { wallTimeOf } from "../../shared/support/clock.ts";
import { Causes } from "./causes.ts";
import { keyOf, reportObject, startRecorder } from "./recorder.ts";
import { isMigration } from "./rules/cause.ts";
import { controllerOf, type ObservedVersion } from "./rules/objects.ts";
import { type ArrivalFacts, recordMissedEnding, recordServer, setOf, statusOf } from "./rules/servers.ts";

/** Each kind has its own watch, so changes that belong together arrive in any order. They are awaited for this long. */
const RELATED_CHANGES_WITHIN_MS = 2_000;
const RECHECK_MS = 100;

const hasEnded = (pod: KubePod | undefined): boolean =>
  !pod ||
  pod.metadata.deletionTimestamp !== undefined ||
  ["Failed", "Succeeded"].includes(pod.status?.phase ?? "") ||
  (pod.status?.containerStatuses ?? []).some(({ state }) => state?.terminated);

/** Drops the pod template of a set's member. It is most of the object, and is logged with the set. */
const slimServer = (server: KubeObject): KubeObject =>
  controllerOf(server, "GameServerSet") ? { ...server, spec: { ...server.spec, template: undefined } } : server;

/** Records GameServers with their Pods, and what Agones says of their endings. */
export function recordServers(
  context: KubeContext,
  { nodes, sets }: { nodes: Informer<KubeNode>; sets: Informer<KubeObject> },
  othersListed: Promise<unknown>,
): RunningService {
  const { reader, clock } = context;
  const servers = new Informer<KubeObject>({ ...context, type: GAME_SERVERS, slim: slimServer });
  const pods = new Informer<KubePod>({ ...context, type: PODS, labelSelector: `${ROLE_LABEL}=${ROLE}`, slim: slimPod });
  const causes = new Causes(context);
  const podReports = new PodReports(context, pods);
  const podEndedMs = new Map<EntityKey, number>();

  function captureOnArrival(server: KubeObject): ArrivalFacts {
    const { address, nodeName } = statusOf(server);
    const nodeAddresses = nodes.get(undefined, nodeName)?.status?.addresses;
    return {
      podHadEnded: hasEnded(pods.get(server.metadata.namespace, server.metadata.name)),
      addressWasOff: nodeAddresses?.every((each) => each.address !== address) ?? false,
    };
  }

  /** Returns when to try again, if the server's set, its node or Agones's reason for its ending is still to come. */
  function waitForRelatedChanges(observed: ObservedVersion, arrivedMs: number): WakeAtMs {
    const { state } = reader;
    const { key, object } = observed;
    const logged = state.server(key);
    const owner = controllerOf(object, "GameServerSet");
    const status = statusOf(object);
    const lacksSet = !logged && owner && !setOf(state, observed);
    const lacksNode = !state.nodeNamed(status.nodeName) && nodes.get(undefined, status.nodeName);
    const setIsComing = lacksSet && sets.get(object.metadata.namespace, owner.name)?.metadata.uid === owner.uid;
    if (lacksNode || setIsComing) return clock.now() + RECHECK_MS;
    const lacksCause = status.state === "Unhealthy" && (!logged || isLive(logged)) && !causes.of(object.metadata.uid);
    if (!lacksSet && !lacksCause) return undefined;
    const untilMs = arrivedMs + RELATED_CHANGES_WITHIN_MS;
    return clock.monotonic() < untilMs ? wallTimeOf(clock, untilMs) : undefined;
  }

  async function record(observed: ObservedVersion & ArrivalFacts, arrivedMs: number): Promise<WakeAtMs> {
    const wakeAtMs = waitForRelatedChanges(observed, arrivedMs);
    if (wakeAtMs !== undefined) return wakeAtMs;
    const { key, object, podHadEnded } = observed;
    const logged = reader.state.server(key);
    const cause = causes.of(object.metadata.uid);
    const pod = pods.get(object.metadata.namespace, object.metadata.name);
    // A crash is logged before the ending that it caused. A pod that Agones deleted is logged after the ending.
    const isCrash = podHadEnded && !isMigration(cause) && statusOf(object).state === "Unhealthy";
    if (logged && pod && (isCrash || !hasEnded(pod))) await reportPod(context, logged, pod);
    return reportObject(context, recordServer, { ...observed, cause });
  }

  async function afterRecording(key: EntityKey): Promise<WakeAtMs> {
    const server = reader.state.server(key);
    // The end of a pod is held back for a moment, in case it is the result of an ending that is still to arrive.
    const heldUntilMs = (podEndedMs.get(key) ?? -Infinity) + RELATED_CHANGES_WITHIN_MS;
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

  // The servers are listed last, because `captureOnArrival` reads the other informers.
  const listed = Promise.all([othersListed, pods.start(), causes.informer.start()]).then(() =>
    context.signal.aborted ? undefined : servers.start(),
  );
  const recorder = startRecorder(context, {
    kind: "gs",
    type: GAME_SERVERS,
    informer: servers,
    listed,
    coalesceKey: (server) => `${server.status?.state} ${server.status?.address} ${server.metadata.deletionTimestamp}`,
    captureOnArrival,
    record,
    beforeGone,
    afterRecording,
  });
  causes.onCause.add((key) => recorder.queue.mark(key));
  pods.onChange.add(({ item, deleted }) => {
    const key = keyOf("gs", item.metadata);
    if ((deleted || hasEnded(item)) && !podEndedMs.has(key)) podEndedMs.set(key, clock.monotonic());
    recorder.queue.mark(key);
  });
  return {
    notReadyReason: () => pods.notReadyReason ?? causes.informer.notReadyReason ?? servers.notReadyReason,
    async stop() {
      causes.stop();
      await Promise.all([recorder.stop(), servers.stop(), pods.stop(), causes.informer.stop()]);
    },
  };
}
