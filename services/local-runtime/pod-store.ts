import { randomUUID } from "node:crypto";
import type { GameServer, Pod as LoggedPod } from "../../shared/domain/entities.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { chooseDriver } from "./choose-driver.ts";
import type { Drivers } from "./drivers.ts";
import { Pod } from "./pod.ts";
import { type DriverName, PodFolder, type PodRecord, type StoredPod } from "./pod-folder.ts";
import { nextToEvict } from "./rules/output.ts";
import { hostPortsOf, type ScheduledPod } from "./rules/scheduler.ts";

function belongsTo({ record }: Pod, server: GameServer | undefined): boolean {
  if (server?.uid !== record.server.uid) return false;
  // A pod is stored before the log hears of it.
  if (!server.pod) return true;
  return server.pod.uid === record.uid && !server.pod.gone;
}

/** The pods in the runtime's folder: those in use, and the retired ones whose output is still kept. */
export class PodStore {
  readonly #context: ServiceContext;
  readonly #drivers: Drivers;
  readonly #onChange: (key: EntityKey) => void;
  /** By their server's key. A key has several if the log has forgotten a pod that still runs. */
  readonly #pods = new Map<EntityKey, Pod[]>();
  /** Oldest first. */
  readonly #retired: { folder: PodFolder; hadMatch: boolean }[] = [];

  /** `onChange` is given a server's key when a container of its pod may have ended. */
  constructor(context: ServiceContext, drivers: Drivers, onChange: (key: EntityKey) => void) {
    this.#context = context;
    this.#drivers = drivers;
    this.#onChange = onChange;
  }

  /** Takes in what earlier runtimes have left in the folder. */
  async load(): Promise<void> {
    const pods = PodFolder.all(this.#context.settings["local.directory"]);
    pods.sort((a, b) => (a.record.retiredMs ?? 0) - (b.record.retiredMs ?? 0));
    for (const stored of pods) {
      if (stored.record.retiredMs !== undefined) this.#addRetired(stored);
    }
    // They are attached side by side, since each may have to wait for an engine.
    const inUse = pods.filter(({ record }) => record.retiredMs === undefined);
    const results = await Promise.allSettled(inUse.map((stored) => this.#add(stored)));
    const failed = results.find((result) => result.status === "rejected");
    if (failed) throw failed.reason;
  }

  keys(): Iterable<EntityKey> {
    return this.#pods.keys();
  }

  podOf(server: GameServer): Pod | undefined {
    return this.#podsAt(server.key).find((pod) => belongsTo(pod, server));
  }

  /** The pods under this key that the log does not know. */
  orphans(key: EntityKey): Pod[] {
    const server = this.#context.reader.state.server(key);
    return this.#podsAt(key).filter((pod) => !belongsTo(pod, server));
  }

  /** The pods that take up a node and its ports. */
  scheduledPods(): ScheduledPod[] {
    const scheduled: ScheduledPod[] = [];
    for (const pod of this.#all()) {
      const { server, nodeName, hostPorts } = pod.record;
      if (!nodeName) continue;
      if (pod.hasEnded && !pod.containers.isRunning(pod.containers.portHolder)) continue;
      scheduled.push({ server: server.key, nodeName, hostPorts });
    }
    return scheduled;
  }

  create(server: GameServer, driver: DriverName): Promise<Pod> {
    return this.#store(server, { uid: randomUUID(), driver });
  }

  /** Rebuilds a lost record from the containers that run. A missing file alone is no reason to end a match. */
  async recover(server: GameServer, logged: LoggedPod): Promise<Pod | undefined> {
    const { settings, clock } = this.#context;
    // The pod may have been started as a process although it would not be today. Looking for those costs no engine.
    for (const driver of new Set(["process", chooseDriver(server, settings).name] as const)) {
      const { game, sidecar } = await (await this.#drivers.named(driver)).find(logged.uid);
      if (!game && !sidecar) continue;
      let { startedMs } = logged;
      if (game) startedMs ??= clock.now();
      return this.#store(server, { uid: logged.uid, driver, nodeName: logged.nodeName, game, sidecar, startedMs });
    }
    return undefined;
  }

  /** For a pod with no container left. Only its output stays, until newer pods push it out. */
  async retire(pod: Pod): Promise<void> {
    const { clock, settings } = this.#context;
    const { key } = pod.record.server;
    await pod.retire(clock.now());
    const others = this.#podsAt(key).filter((other) => other !== pod);
    if (others.length > 0) this.#pods.set(key, others);
    else this.#pods.delete(key);
    this.#addRetired(pod);
    while (this.#retired.length > settings["local.keptPods"]) this.#evict(nextToEvict(this.#retired));
  }

  /** Stops watching every pod, and leaves them running. */
  detach(): void {
    for (const pod of this.#all()) pod.containers.detach();
  }

  #all(): Pod[] {
    return [...this.#pods.values()].flat();
  }

  #podsAt(key: EntityKey): Pod[] {
    return this.#pods.get(key) ?? [];
  }

  #store(server: GameServer, fields: Omit<PodRecord, "server" | "hostPorts">): Promise<Pod> {
    const folder = PodFolder.of(this.#context.settings["local.directory"], server);
    // A log that was restored from a backup can bring back a server whose pod was retired.
    const retiredIndex = this.#retired.findIndex((retired) => retired.folder.path === folder.path);
    if (retiredIndex >= 0) this.#evict(retiredIndex);
    const hostPorts = hostPortsOf(server.ports ?? []);
    const record = { ...fields, server: { key: server.key, uid: server.uid }, hostPorts };
    folder.writeRecord(record);
    folder.writeServer(server);
    return this.#add({ folder, record });
  }

  async #add(stored: StoredPod): Promise<Pod> {
    const { key } = stored.record.server;
    const pod = await Pod.attach(await this.#drivers.named(stored.record.driver), stored);
    pod.containers.watch(() => this.#onChange(key));
    this.#pods.set(key, [...this.#podsAt(key), pod]);
    return pod;
  }

  #addRetired({ folder, record }: StoredPod): void {
    this.#retired.push({ folder, hadMatch: record.hadMatch === true });
  }

  #evict(index: number): void {
    const [evicted] = this.#retired.splice(index, 1);
    evicted?.folder.remove();
  }
}
