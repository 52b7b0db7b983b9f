import { PODS, pathOf } from "../../shared/agones/kube-objects.ts";
import type { GameServer } from "../../shared/domain/entities.ts";
import { hasKubeObject } from "../../shared/domain/entities.ts";
import { needsPod, podMustGo } from "../../shared/domain/game-server.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import { observePodRefused } from "../../shared/domain/observe.ts";
import type { WakeAtMs } from "../../shared/domain/rule.ts";
import { isAdopting } from "../../shared/domain/takeover.ts";
import { hasStatus, KubeError } from "../../shared/kube/client.ts";
import { type KubeContext, readPod, report } from "../../shared/kube/context.ts";
import type { Informer } from "../../shared/kube/informer.ts";
import type { KubePod } from "../../shared/kube/kube-pod.ts";
import { oneLine } from "../../shared/kube/pod-facts.ts";
import { reportPod } from "../../shared/kube/pod-reports.ts";
import { RateLimiter } from "../../shared/support/rate-limiter.ts";
import { buildPod } from "./rules/build-pod.ts";
import { adviceFor, isRefusal } from "./rules/pod-failures.ts";

/** A pod is sent twice before its refusal is logged. This is the pause in between. */
const RETRY_REFUSED_MS = 500;
/** How often to retry while another pod holds the name. The watch usually reports that pod's deletion sooner. */
const RETRY_NAME_TAKEN_MS = 10_000;

/** Creates and deletes pods, as the log asks. */
export class PodEffects {
  readonly #context: KubeContext;
  readonly #informer: Informer<KubePod>;
  readonly #rateLimiter: RateLimiter;
  /** The UIDs of servers whose pod has been refused once. */
  readonly #refusedOnce = new Map<EntityKey, string>();

  constructor(context: KubeContext, informer: Informer<KubePod>) {
    this.#context = context;
    this.#informer = informer;
    this.#rateLimiter = new RateLimiter(context.clock, context.settings["kube.writesPerSecond"]);
  }

  async work(key: EntityKey): Promise<WakeAtMs> {
    if (this.#pendingWrite(key)) await this.#rateLimiter.acquire(this.#context.signal);
    // The log may have moved on during the wait.
    const write = this.#pendingWrite(key);
    if (!write) this.#refusedOnce.delete(key);
    return write?.();
  }

  #pendingWrite(key: EntityKey): (() => Promise<WakeAtMs>) | undefined {
    const { reader, signal } = this.#context;
    const server = reader.state.server(key);
    if (!server || !reader.current || signal.aborted || isAdopting(reader.state)) return undefined;
    const { pod, object, namespace, name } = server;
    if (pod && podMustGo(server) && !pod.terminating) return () => this.#delete(server, pod.uid);
    if (!object || !hasKubeObject(server) || !needsPod(server)) return undefined;
    // A cached pod of this name is either about to be logged or someone else's. Its next change queues the key again.
    if (this.#informer.get(namespace, name)) return undefined;
    return () => this.#create(server, object.uid);
  }

  async #create(server: GameServer, objectUid: string): Promise<WakeAtMs> {
    const { client, settings, signal } = this.#context;
    const body = buildPod(server, objectUid, settings);
    let pod: KubePod;
    try {
      pod = await client.request<KubePod>(pathOf(PODS, server.namespace), { method: "POST", body, signal });
    } catch (error) {
      if (error instanceof KubeError && (error.reason === "AlreadyExists" || isRefusal(error))) {
        return this.#handleRefusal(server, error);
      }
      throw error;
    }
    await reportPod(this.#context, server, pod);
    return undefined;
  }

  /**
   * Kubernetes checks quota before the name, so the pod that fills the quota may be the one that another replica made
   * for this very server. So an existing pod is looked for whatever the error says.
   */
  async #handleRefusal(server: GameServer, error: KubeError): Promise<WakeAtMs> {
    const context = this.#context;
    const { clock, logger, reader } = context;
    const { key, uid } = server;
    const existing = await readPod(context, server);
    if (existing) {
      await reportPod(context, server, existing);
      if (reader.state.server(key)?.pod) return undefined;
      logger.warn({ key, podUid: existing.metadata.uid }, "another pod has this server's name; waiting");
      return clock.now() + RETRY_NAME_TAKEN_MS;
    }
    if (!isRefusal(error) || this.#refusedOnce.get(key) !== uid) {
      this.#refusedOnce.set(key, uid);
      return clock.now() + RETRY_REFUSED_MS;
    }
    const message = oneLine(error.message) + adviceFor(error.message);
    logger.warn({ key, cause: message }, "the pod was refused");
    await report(context, observePodRefused, { server: { key, uid }, message });
    return undefined;
  }

  async #delete({ namespace, name }: GameServer, uid: string): Promise<undefined> {
    const { client, signal } = this.#context;
    const body = { apiVersion: "v1", kind: "DeleteOptions", preconditions: { uid } };
    try {
      await client.request(pathOf(PODS, namespace, name), { method: "DELETE", body, signal });
    } catch (error) {
      // It has gone already, and the name may be another pod's by now.
      const isGone = hasStatus(error, 404, 409) && /" not found$|UID in precondition/.test(error.message);
      if (!isGone) throw error;
    }
  }
}
