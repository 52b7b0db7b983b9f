// Logs what happens to game pods. kube-runtime and the shadow both use it.
import type { GameServer } from "../domain/entities.ts";
import { podReportToLog } from "../domain/game-output.ts";
import type { EntityKey } from "../domain/keys.ts";
import { isOlder, observePod, podFacts } from "../domain/observe.ts";
import type { WakeAtMs } from "../domain/rule.ts";
import { type KubeContext, readPod, report } from "./context.ts";
import type { Informer } from "./informer.ts";
import { isPodOf, type KubePod } from "./kube-pod.ts";
import { podObservation, whyCannotStart } from "./pod-facts.ts";

/** How often to read a pod that the watch does not show, as when someone has taken its role label off. */
const UNWATCHED_POLL_MS = 5_000;

/** Logs what is new about the pod, if it is this server's own. `afterVersion` is as in `PodObservation`. */
export async function reportPod(
  context: KubeContext,
  { key, uid }: GameServer,
  pod: KubePod,
  afterVersion?: string,
): Promise<void> {
  const server = context.reader.state.server(key);
  if (server?.uid !== uid || !isPodOf(server, pod)) return;
  const observation = podReportToLog(podObservation(server, pod), context.settings["gameservers.logOutput"]);
  await report(context, observePod, { server: { key, uid }, pod: { ...observation, afterVersion } });
}

/** Whether the cached pod has news under a lower version than the logged one, as after a restore of etcd. */
function mayBeRestored(server: GameServer, cached: KubePod): boolean {
  const { key, pod } = server;
  if (!pod || !isOlder({ version: cached.metadata.resourceVersion }, pod)) return false;
  return podFacts(key, pod, { ...podObservation(server, cached), afterVersion: pod.version }).length > 0;
}

/** Keeps the log in step with the pods. */
export class PodReports {
  readonly #context: KubeContext;
  readonly #informer: Informer<KubePod>;
  readonly #startFailures = new Map<EntityKey, string>();

  constructor(context: KubeContext, informer: Informer<KubePod>) {
    this.#context = context;
    this.#informer = informer;
  }

  /** How many pods have a container that cannot start. */
  get unableToStart(): number {
    return this.#startFailures.size;
  }

  async work(key: EntityKey): Promise<WakeAtMs> {
    const context = this.#context;
    const server = context.reader.state.server(key);
    const cached = server && this.#informer.get(server.namespace, server.name);
    const watched = server && cached && isPodOf(server, cached) ? cached : undefined;
    this.#trackStartFailure(key, watched && whyCannotStart(watched));
    if (!server || server.pod?.gone) return undefined;
    if (watched) await reportPod(context, server, watched);
    if (!server.pod || (watched && !mayBeRestored(server, watched))) return undefined;
    // The pod's UID was logged before this read began. If the read lacks it, it is gone, and not still to come.
    const { uid, version } = server.pod;
    const live = await readPod(context, server);
    if (live?.metadata.uid === uid) {
      await reportPod(context, server, live, version);
      return watched ? undefined : context.clock.now() + UNWATCHED_POLL_MS;
    }
    await report(context, observePod, { server: { key, uid: server.uid }, pod: { uid, version, gone: true } });
    return undefined;
  }

  #trackStartFailure(key: EntityKey, cause: string | undefined): void {
    if (cause === this.#startFailures.get(key)) return;
    if (cause === undefined) {
      this.#startFailures.delete(key);
    } else {
      this.#startFailures.set(key, cause);
      this.#context.logger.warn({ key, cause }, "a container cannot start");
    }
  }
}
