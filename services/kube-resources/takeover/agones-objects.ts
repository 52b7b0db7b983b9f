// Adopts the objects that Agones left: all of them during the take-over, and later any that it had to leave alone.
import { EVENTS, type KubeObject, pathOf } from "../../../shared/agones/kube-objects.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import { takeoverPolicy } from "../../../shared/domain/takeover.ts";
import { type KubeContext, readNode, readPod } from "../../../shared/kube/context.ts";
import { oneLine } from "../../../shared/kube/pod-facts.ts";
import { CommitTooLargeError } from "../../../shared/log/errors.ts";
import { cachedObjects, type Informers, inBatches } from "../informers.ts";
import { baselineOf } from "../rules/baseline.ts";
import type { ObservedObject } from "../rules/import.ts";
import { resourceAt, SYNCED_KINDS } from "../rules/kinds.ts";
import { eventObject } from "../rules/kube-events.ts";
import { type AgonesObject, hasEnded, isStrayOf, needsTakeover, takeOverObject } from "../rules/takeover/adoption.ts";
import { arePortsInDoubt, podPortsOf } from "../rules/takeover/running-ports.ts";

/** Only this many objects that are left alone get a Kubernetes Event. The service's own log names them all. */
const MAX_EVENTS = 100;

export class AgonesObjects {
  readonly #context: KubeContext;
  readonly #informers: Informers;

  constructor(context: KubeContext, informers: Informers) {
    this.#context = context;
    this.#informers = informers;
  }

  /** Adopts every cached object that the log does not have yet. Resolves with those that must be left alone. */
  async adoptAll(): Promise<ObservedObject[]> {
    const { reader } = this.#context;
    const nodeReads = new Map<unknown, Promise<AgonesObject["node"]>>();
    const leftAlone: ObservedObject[] = [];

    const adopt = async ({ key, object }: ObservedObject) => {
      if (resourceAt(reader.state, key) || baselineOf(object)) return;
      const nodeName = object.status?.nodeName;
      if (!nodeReads.has(nodeName)) nodeReads.set(nodeName, this.#readNodeOf(object));
      const [node, podPorts] = await Promise.all([nodeReads.get(nodeName), this.#readPodPorts(object)]);
      const refusal = await this.#takeOver({ key, object, version: null, node, podPorts }).catch((error: unknown) => {
        if (error instanceof CommitTooLargeError) return error.message;
        throw error;
      });
      if (!refusal) return;
      const cause = oneLine(refusal);
      leftAlone.push({ key, object });
      this.#logLeftAlone(key, cause);
      if (leftAlone.length <= MAX_EVENTS) await this.#writeEvent(object, cause);
    };

    await inBatches(cachedObjects(this.#informers, "gss"), adopt);
    // Servers that have ended go first, so that a set with working ones is not taken to be failing.
    const servers = cachedObjects(this.#informers, "gs");
    const ended = servers.filter(({ object }) => hasEnded(object));
    const running = servers.filter(({ object }) => !hasEnded(object));
    await inBatches(ended, adopt);
    await inBatches(running, adopt);
    // Fleets come after their servers, because a fleet's total already counts those servers' allocations.
    for (const kind of SYNCED_KINDS) {
      if (kind !== "gs" && kind !== "gss") await inBatches(cachedObjects(this.#informers, kind), adopt);
    }
    return leftAlone;
  }

  /** Whether an object that the log lacks is from Agones. Taken for a user's new one, it would lose its match. */
  includes(object: KubeObject): boolean {
    return needsTakeover(this.#context.reader.state, object);
  }

  /** Tries again with an object that was left alone, and may have been mended since. Resolves with false if refused. */
  async adoptLate({ key, object }: ObservedObject, version: string | null): Promise<boolean> {
    if (!takeoverPolicy.of(this.#context.reader.state)) {
      this.#logLeftAlone(key, "Agones made it, and the Helm value takeover was not set");
      return false;
    }
    const [node, podPorts] = await Promise.all([this.#readNodeOf(object), this.#readPodPorts(object)]);
    const refusal = await this.#takeOver({ key, object, version, node, podPorts });
    if (refusal) this.#logLeftAlone(key, refusal);
    return !refusal;
  }

  /** Whether deleting this object would make Kubernetes delete a server that the log does not count as its member. */
  blocksDeletionOf(owner: KubeObject): boolean {
    const { state } = this.#context.reader;
    if (owner.kind !== "GameServerSet" || !takeoverPolicy.of(state)) return false;
    return cachedObjects(this.#informers, "gs").some((server) => isStrayOf(state, owner, server));
  }

  /** Resolves with the reason, if the object cannot be adopted. */
  async #takeOver(input: AgonesObject): Promise<string | undefined> {
    const { writer, signal } = this.#context;
    const { result } = await writer.commit(takeOverObject, input, { signal });
    return result;
  }

  async #readNodeOf({ status }: KubeObject): Promise<AgonesObject["node"]> {
    if (typeof status?.nodeName !== "string" || status.nodeName === "") return undefined;
    return readNode(this.#context, status.nodeName);
  }

  async #readPodPorts(object: KubeObject): Promise<AgonesObject["podPorts"]> {
    if (object.kind !== "GameServer" || !arePortsInDoubt(object)) return undefined;
    const pod = await readPod(this.#context, object.metadata);
    const { containers = [], initContainers = [] } = pod?.spec ?? {};
    return podPortsOf([...containers, ...initContainers]);
  }

  #logLeftAlone(key: EntityKey, cause: string): void {
    this.#context.logger.error({ key, cause }, "cannot adopt an object from Agones; leaving it alone");
  }

  async #writeEvent({ apiVersion, kind, metadata }: KubeObject, message: string): Promise<void> {
    const { client, clock, signal } = this.#context;
    const { name, namespace, uid } = metadata;
    const involved = { apiVersion, kind, namespace, name, uid };
    const body = eventObject(involved, uid, clock.now(), { type: "Warning", reason: "NotAdopted", message });
    // A failure is ignored: another run may have made this Event, and nothing depends on it.
    await client.request(pathOf(EVENTS, namespace), { method: "POST", body, signal }).catch(() => {});
  }
}
