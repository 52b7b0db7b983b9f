import { PODS, pathOf } from "../agones/kube-objects.ts";
import type { GameServer } from "../domain/entities.ts";
import { asLogged } from "../domain/game-output.ts";
import type { EntityKey } from "../domain/keys.ts";
import { isOlder, observePod, podFacts } from "../domain/observe.ts";
import type { WakeAtMs } from "../domain/rule.ts";
import { type RuntimeContext, report } from "./context.ts";
import type { Informer } from "./informer.ts";
import { isPodOf, type KubePod } from "./kube-pod.ts";
import { podObservation, startTrouble } from "./pod-facts.ts";

/** For a pod that the watch does not show, as when someone has taken its role label off. */
const UNWATCHED_POLL_MS = 5_000;

export const readPod = ({ client, signal }: RuntimeContext, { namespace, name }: GameServer) =>
  client.find<KubePod>(pathOf(PODS, namespace, name), signal);

/** Logs what is new about the pod, if it is this server's own. `afterVersion` is as in `PodObservation`. */
export async function reportPod(
  context: RuntimeContext,
  { key, uid }: GameServer,
  pod: KubePod,
  afterVersion?: string,
): Promise<void> {
  const server = context.reader.state.server(key);
  if (server?.uid !== uid || !isPodOf(server, pod)) return;
  const seen = asLogged(podObservation(server, pod), context.settings["gameservers.logOutput"]);
  await report(context, observePod, { server: { key, uid }, pod: { ...seen, afterVersion } });
}

/** Whether the copy has news under a lower version than the logged one, as after a restore of etcd. */
function mayBeRestored(server: GameServer, copy: KubePod): boolean {
  const { key, pod } = server;
  if (!pod || !isOlder({ version: copy.metadata.resourceVersion }, pod)) return false;
  return podFacts(key, pod, { ...podObservation(server, copy), afterVersion: pod.version }).length > 0;
}

/** Keeps the log in step with the pods. */
export class PodReports {
  readonly #context: RuntimeContext;
  readonly #mirror: Informer<KubePod>;
  readonly #troubles = new Map<EntityKey, string>();

  constructor(context: RuntimeContext, mirror: Informer<KubePod>) {
    this.#context = context;
    this.#mirror = mirror;
  }

  /** How many pods have a container that cannot start. */
  get troubled(): number {
    return this.#troubles.size;
  }

  async work(key: EntityKey): Promise<WakeAtMs> {
    const context = this.#context;
    const server = context.reader.state.server(key);
    const copy = server && this.#mirror.get(server.namespace, server.name);
    const watched = server && copy && isPodOf(server, copy) ? copy : undefined;
    this.#noteTrouble(key, watched && startTrouble(watched));
    if (!server || server.pod?.gone) return undefined;
    if (watched) await reportPod(context, server, watched);
    if (!server.pod || (watched && !mayBeRestored(server, watched))) return undefined;
    // The UID was logged before this read began, so its absence cannot mean "not yet".
    const { uid, version } = server.pod;
    const live = await readPod(context, server);
    if (live?.metadata.uid === uid) {
      await reportPod(context, server, live, version);
      return watched ? undefined : context.clock.now() + UNWATCHED_POLL_MS;
    }
    await report(context, observePod, { server: { key, uid: server.uid }, pod: { uid, version, gone: true } });
    return undefined;
  }

  #noteTrouble(key: EntityKey, cause: string | undefined): void {
    if (cause === this.#troubles.get(key)) return;
    if (cause === undefined) {
      this.#troubles.delete(key);
    } else {
      this.#troubles.set(key, cause);
      this.#context.logger.warn({ key, cause }, "a container cannot start");
    }
  }
}
