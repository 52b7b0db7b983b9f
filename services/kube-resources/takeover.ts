import { CONFIG_MAPS, EVENTS, type KubeObject, NODES, PODS, pathOf } from "../../shared/agones/kube-objects.ts";
import { awaitsAdoptedPod } from "../../shared/domain/game-server.ts";
import { BLANK_BESIDE_PODS, recoveryOf } from "../../shared/domain/recovery.ts";
import { isAdopting, takeoverPolicy } from "../../shared/domain/takeover.ts";
import type { RuntimeContext } from "../../shared/kube/context.ts";
import { type KubeNode, nodeObservation } from "../../shared/kube/node-facts.ts";
import { oneLine } from "../../shared/kube/pod-facts.ts";
import { CommitTooLargeError } from "../../shared/log/errors.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { awaitedFromAgones, TAKEOVER_CONFIG_MAP, watchForAgones } from "./agones-stopped.ts";
import { baselineOf } from "./rules/baseline.ts";
import { importObject, type Sighting } from "./rules/import.ts";
import { keyOfObject, resourceAt, SYNCED_KINDS, type SyncedKind } from "./rules/kinds.ts";
import { arePortsInDoubt, hostPortsOf, type PodPort } from "./rules/running-ports.ts";
import { beginTakeover, type Found, finishTakeover, hasEnded, takeOverObject } from "./rules/take-over.ts";
import type { Mirrors } from "./sync.ts";

const AT_ONCE = 500;
const RETRY_MS = 500;
/** The service's own log names them all. */
const MOST_EVENTS = 100;

type Context = Pick<RuntimeContext, "client" | "signal">;

export async function nodeOf({ client, signal }: Context, { status }: KubeObject): Promise<Found["node"]> {
  if (typeof status?.nodeName !== "string" || status.nodeName === "") return undefined;
  const node = await client.find<KubeNode>(pathOf(NODES, undefined, status.nodeName), signal);
  return node && nodeObservation(node);
}

type PodWithPorts = KubeObject<
  Partial<Record<"containers" | "initContainers", { name: string; ports?: Omit<PodPort, "container">[] }[]>>
>;

export async function podPortsOf({ client, signal }: Context, object: KubeObject): Promise<Found["podPorts"]> {
  if (object.kind !== "GameServer" || !arePortsInDoubt(object)) return undefined;
  const pod = await client.find<PodWithPorts>(pathOf(PODS, object.metadata.namespace, object.metadata.name), signal);
  const { containers = [], initContainers = [] } = pod?.spec ?? {};
  return [...containers, ...initContainers].flatMap(({ name: container, ports = [] }) =>
    ports.map(({ containerPort, hostPort, protocol }) => ({ container, containerPort, hostPort, protocol })),
  );
}

/** Adopts what Agones left. It may be interrupted, repeated or raced: the rules wait until one run has seen it whole. */
export class Takeover {
  readonly #context: RuntimeContext;
  readonly #mirrors: Mirrors;
  /** Agones is still in charge, so there is nothing to be behind with. */
  isWaiting = false;

  constructor(context: RuntimeContext, mirrors: Mirrors) {
    this.#context = context;
    this.#mirrors = mirrors;
  }

  /** Objects must be listed only after this, or the list could lack Agones's last allocation. */
  async agonesHasStopped(): Promise<void> {
    const { settings, reader, client, signal } = this.#context;
    const namespace = settings["kube.takeOverFrom"];
    if (!namespace) return;
    this.isWaiting = true;
    await this.#until(async () =>
      takeoverPolicy.of(reader.state)?.phase === "done" ? undefined : awaitedFromAgones(client, namespace, signal),
    );
    this.isWaiting = false;
  }

  async adopt(): Promise<void> {
    const { settings, reader } = this.#context;
    if (!settings["kube.takeOverFrom"] && !isAdopting(reader.state)) return;
    await this.#until(() => this.#attempt());
    // It rejects only when the service stops, and syncing need not wait for it.
    this.#until(() => this.#show()).catch(() => {});
    if (settings["kube.takeOverFrom"]) void watchForAgones(this.#context, settings["kube.takeOverFrom"]);
  }

  /** For people and `kubectl wait`. */
  async #show(waitingFor: string | null = null): Promise<undefined> {
    const { settings, reader, client, signal } = this.#context;
    const namespace = settings["kube.takeOverFrom"];
    const { phase = "waiting", leftAlone = 0 } = takeoverPolicy.of(reader.state) ?? {};
    const body = { data: { phase, leftAlone: String(leftAlone), waitingFor } };
    if (namespace)
      await client.request(pathOf(CONFIG_MAPS, namespace, TAKEOVER_CONFIG_MAP), { method: "PATCH", body, signal });
  }

  /** Tries until `attempt` names nothing that it waits for. Rejects once the service stops. */
  async #until(attempt: () => Promise<string | undefined>): Promise<void> {
    const { clock, logger, signal } = this.#context;
    for (let reported: string | undefined; ; await sleep(clock, RETRY_MS, signal)) {
      signal.throwIfAborted();
      const cause = await attempt().catch(messageOf);
      if (cause === undefined) return;
      if (cause === reported || signal.aborted) continue;
      reported = cause;
      logger.info({ cause }, "the take-over is waiting");
      // Another replica may have finished meanwhile, and this one then shows that next.
      await this.#show(cause).catch(() => {});
    }
  }

  async #attempt(): Promise<string | undefined> {
    const { reader, writer, logger, signal } = this.#context;
    await reader.catchUp();
    if (takeoverPolicy.of(reader.state)?.phase === "done") return undefined;
    const isOfLostLog = ({ object }: Sighting) =>
      (baselineOf(object)?.log ?? reader.state.logId) !== reader.state.logId;
    if (!isAdopting(reader.state) && this.#all("gs").some(isOfLostLog)) {
      // The take-over was done before, and these objects may lack that log's last allocations. They are a recovery's.
      if (recoveryOf(reader.state)) await writer.commit(finishTakeover, { leftAlone: 0, heldPorts: [] }, { signal });
      else reader.condemn(BLANK_BESIDE_PODS);
      return reader.failure?.message;
    }
    await writer.commit(beginTakeover, undefined, { signal });
    const left = await this.#takeIn();
    await this.#until(async () => {
      const server = [...reader.state.all("gs")].find(awaitsAdoptedPod);
      return server && isAdopting(reader.state) ? "kube-runtime has not reported every pod yet" : undefined;
    });
    // Sidecars have gone on writing, and a server that one has allocated must not be offered as Ready.
    await this.#forEach(this.#all("gs"), (sighting) => writer.commit(importObject, sighting, { signal }));
    const heldPorts = [...new Set(left.flatMap(({ object }) => hostPortsOf(object)))].sort((a, b) => a - b);
    await writer.commit(finishTakeover, { leftAlone: left.length, heldPorts }, { signal });
    logger.info({ servers: reader.state.count("gs"), leftAlone: left.length }, "the take-over is done");
    return undefined;
  }

  #all(kind: SyncedKind): Sighting[] {
    return Array.from(this.#mirrors[kind].values(), (object) => ({ key: keyOfObject(kind, object), object }));
  }

  async #forEach(sightings: Sighting[], work: (sighting: Sighting) => Promise<unknown>): Promise<void> {
    for (let at = 0; at < sightings.length; at += AT_ONCE)
      await Promise.all(sightings.slice(at, at + AT_ONCE).map(work));
  }

  /** Resolves with what cannot be adopted. */
  async #takeIn(): Promise<Sighting[]> {
    const { reader, writer, signal } = this.#context;
    const nodes = new Map<unknown, Promise<Found["node"]>>();
    const left: Sighting[] = [];
    const adopt = async ({ key, object }: Sighting) => {
      if (resourceAt(reader.state, key) || baselineOf(object)) return;
      const nodeName = object.status?.nodeName;
      if (!nodes.has(nodeName)) nodes.set(nodeName, nodeOf(this.#context, object));
      const [node, podPorts] = await Promise.all([nodes.get(nodeName), podPortsOf(this.#context, object)]);
      const found = { key, object, version: null, node, podPorts };
      const cause = await writer.commit(takeOverObject, found, { signal }).then(
        ({ result }) => result,
        (error: unknown) => (error instanceof CommitTooLargeError ? error.message : Promise.reject(error)),
      );
      if (cause) await this.#report(found, oneLine(cause), left.push(found) <= MOST_EVENTS);
    };
    await this.#forEach(this.#all("gss"), adopt);
    // Servers that have ended go first, so that a set with working ones is not taken to be failing.
    const servers = this.#all("gs");
    await this.#forEach(
      servers.filter(({ object }) => hasEnded(object)),
      adopt,
    );
    await this.#forEach(
      servers.filter(({ object }) => !hasEnded(object)),
      adopt,
    );
    // Fleets come after their servers, whose allocations their totals hold already.
    for (const kind of SYNCED_KINDS) if (kind !== "gs" && kind !== "gss") await this.#forEach(this.#all(kind), adopt);
    return left;
  }

  async #report({ key, object }: Sighting, cause: string, withEvent: boolean): Promise<void> {
    const { client, clock, logger, signal } = this.#context;
    logger.error({ key, cause }, "cannot adopt an object from Agones; leaving it alone");
    if (!withEvent) return;
    const { name, namespace, uid } = object.metadata;
    const time = new Date(clock.now()).toISOString();
    const body = {
      metadata: { name: `${name}.${uid}` },
      involvedObject: { apiVersion: object.apiVersion, kind: object.kind, namespace, name, uid },
      ...{ type: "Warning", reason: "NotAdopted", message: cause, source: { component: "matchyard" } },
      ...{ firstTimestamp: time, lastTimestamp: time, count: 1 },
    };
    // Another run may have made it, and it is only a courtesy.
    await client.request(pathOf(EVENTS, namespace), { method: "POST", body, signal }).catch(() => {});
  }
}
