import { randomUUID } from "node:crypto";
import type { GameServer, Pod as LoggedPod } from "../../shared/domain/entities.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { Pod } from "./pod.ts";
import { PodFolder, type PodRecord } from "./pod-folder.ts";
import { markOf, ProcessGroup } from "./process-group.ts";
import { nextToForget } from "./rules/retention.ts";
import { hostPortsOf, type Tenant } from "./rules/scheduler.ts";

const belongsTo = ({ record }: Pod, server: GameServer | undefined): boolean =>
  server?.uid === record.server.uid && (!server.pod || (server.pod.uid === record.uid && !server.pod.gone));

/** The pods in the runtime's folder. */
export class PodStore {
  readonly #context: ServiceContext;
  readonly #onChange: (key: EntityKey) => void;
  /** By their server's key. A name has several if the log has forgotten a pod that still runs. */
  readonly #pods = new Map<EntityKey, Pod[]>();
  /** Oldest first. */
  readonly #retired: { folder: PodFolder; hadMatch: boolean }[] = [];

  constructor(context: ServiceContext, onChange: (key: EntityKey) => void) {
    this.#context = context;
    this.#onChange = onChange;
    const stored = PodFolder.all(context.settings["local.directory"]);
    for (const { folder, record } of stored.sort((a, b) => (a.record.retiredMs ?? 0) - (b.record.retiredMs ?? 0))) {
      if (record.retiredMs === undefined) this.#add(folder, record);
      else this.#retired.push({ folder, hadMatch: record.hadMatch === true });
    }
  }

  keys(): Iterable<EntityKey> {
    return this.#pods.keys();
  }

  of(server: GameServer): Pod | undefined {
    return this.#pods.get(server.key)?.find((pod) => belongsTo(pod, server));
  }

  /** The pods of this name that the log does not know. */
  strays(key: EntityKey): Pod[] {
    const server = this.#context.reader.state.server(key);
    return (this.#pods.get(key) ?? []).filter((pod) => !belongsTo(pod, server));
  }

  tenants(): Tenant[] {
    return [...this.#pods.values()].flat().flatMap((pod) => {
      const { server, nodeName, hostPorts } = pod.record;
      return nodeName && (!pod.hasEnded || pod.runs("game")) ? { server: server.key, nodeName, hostPorts } : [];
    });
  }

  create(server: GameServer): Pod {
    return this.#make(server, { uid: randomUUID() });
  }

  /** Rebuilds a lost record from the processes that run. A missing file alone is no reason to end a match. */
  recover(server: GameServer, { uid, nodeName, startedMs }: LoggedPod): Pod | undefined {
    const [game, sidecar] = (["game", "sidecar"] as const).map((role) => ProcessGroup.find(markOf(uid, role))?.leader);
    if (!game && !sidecar) return undefined;
    const now = this.#context.clock.now();
    return this.#make(server, { uid, nodeName, game, sidecar, startedMs: startedMs ?? (game && now) });
  }

  /** For a pod with no process left. Only its output stays, until newer pods push it out. */
  retire(pod: Pod): void {
    const { key } = pod.record.server;
    pod.retire(this.#context.clock.now());
    const others = (this.#pods.get(key) ?? []).filter((other) => other !== pod);
    if (others.length > 0) this.#pods.set(key, others);
    else this.#pods.delete(key);
    this.#retired.push({ folder: pod.folder, hadMatch: pod.record.hadMatch === true });
    while (this.#retired.length > this.#context.settings["local.keptPods"]) this.#forget(nextToForget(this.#retired));
  }

  #forget(index: number): void {
    this.#retired.splice(index, 1)[0]?.folder.remove();
  }

  release(): void {
    for (const pod of [...this.#pods.values()].flat()) pod.release();
  }

  #make(server: GameServer, known: Omit<PodRecord, "server" | "hostPorts">): Pod {
    const folder = PodFolder.of(this.#context.settings["local.directory"], server);
    // A log restored from a backup can bring back a server whose pod was retired.
    const retired = this.#retired.findIndex((one) => one.folder.path === folder.path);
    if (retired >= 0) this.#forget(retired);
    const hostPorts = hostPortsOf(server.ports ?? []);
    const record = { ...known, server: { key: server.key, uid: server.uid }, hostPorts };
    folder.write(record);
    folder.keepServer(server);
    return this.#add(folder, record);
  }

  #add(folder: PodFolder, record: PodRecord): Pod {
    const { key } = record.server;
    const pod = new Pod(folder, record, () => this.#onChange(key));
    this.#pods.set(key, [...(this.#pods.get(key) ?? []), pod]);
    return pod;
  }
}
