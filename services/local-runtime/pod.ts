import { type FSWatcher, rmSync, watch } from "node:fs";
import { constants } from "node:os";
import type { PodObservation } from "../../shared/domain/observe.ts";
import { Container } from "./container.ts";
import { readTail } from "./files.ts";
import { type Launch, POD_IP } from "./launch.ts";
import { groupOf, type PodFolder, type PodRecord } from "./pod-folder.ts";
import { markOf, type Role } from "./process-group.ts";
import { exitOf } from "./rules/exit.ts";

const KILLED_STATUS = 128 + constants.signals.SIGKILL;
const VANISHED = { reason: "Vanished", message: "its processes are gone, and left no exit status" };

/** One pod's record and its processes. */
export class Pod {
  readonly folder: PodFolder;
  readonly containers: Partial<Record<Role, Container>> = {};
  /** Of this runtime's starts of the sidecar, for backing off. This time and the next two are on the monotonic clock. */
  sidecarStarts: { count: number; lastMs?: number } = { count: 0 };
  /** When this runtime started the game, if it did. */
  gameStartedMs: number | undefined;
  /** When this runtime began to wait for each process to end. */
  readonly stoppingSinceMs: Partial<Record<Role, number>> = {};
  unschedulable: string | undefined;
  readonly #onChange: () => void;
  #record: PodRecord;
  #wasKilled = false;
  #watcher: FSWatcher | undefined;

  constructor(folder: PodFolder, record: PodRecord, onChange: () => void) {
    this.folder = folder;
    this.#record = record;
    this.#onChange = onChange;
    for (const role of ["game", "sidecar"] as const) {
      const group = groupOf(record, role);
      if (group) this.containers[role] = new Container(group);
    }
    if (record.game && !this.hasEnded) this.#watchStatus();
  }

  get record(): Readonly<PodRecord> {
    return this.#record;
  }

  get hasEnded(): boolean {
    return Boolean(this.#record.exit || this.#record.failure);
  }

  get hasProcesses(): boolean {
    return this.runs("game") || this.runs("sidecar");
  }

  get observation(): Omit<PodObservation, "version"> {
    const { uid, nodeName, startedMs, exit, failure, terminatingMs } = this.#record;
    const place = nodeName ? { nodeName, ips: [POD_IP] } : { unschedulable: this.unschedulable };
    return { uid, ...place, startedMs, exit, failure, ...(terminatingMs !== undefined && { terminating: true }) };
  }

  runs(role: Role): boolean {
    return this.containers[role]?.alive ?? false;
  }

  update(change: Partial<PodRecord>): void {
    const record = { ...this.#record, ...change };
    this.folder.write(record);
    this.#record = record;
  }

  /** `alsoRecord` reaches the disk together with the process's identity. */
  async start(role: Role, launch: Launch, alsoRecord: Partial<PodRecord> = {}): Promise<void> {
    this.containers[role] = await Container.start({
      ...launch,
      mark: markOf(this.#record.uid, role),
      outputFile: this.folder.file(`${role}.log`),
      statusFile: role === "game" ? this.folder.file("status") : undefined,
      record: (leader) => this.update({ ...alsoRecord, [role]: leader }),
      onExit: this.#onChange,
    });
  }

  signal(role: Role, signal: NodeJS.Signals): void {
    if (role === "game" && signal === "SIGKILL") this.#wasKilled = true;
    this.containers[role]?.group.signal(signal);
  }

  /** Records the game's end, if it has ended. `loggedStartMs` is what the log says of its start. */
  inspect(loggedStartMs: number | undefined): void {
    if (this.hasEnded || (this.#record.startedMs ?? loggedStartMs) === undefined) return;
    // In this order, because the status is written just before the group ends.
    const runs = this.runs("game");
    const wasKilled = this.#wasKilled || this.containers.game?.endedBy === "SIGKILL";
    const status = this.folder.exitStatus ?? (!runs && wasKilled ? KILLED_STATUS : undefined);
    if (status !== undefined) {
      this.update({ exit: exitOf(status, readTail(this.folder.file("game.log")), { ...constants.signals }) });
    } else if (!runs) {
      const stayedAtGate = loggedStartMs === undefined && !this.folder.gameHasRun;
      this.update(stayedAtGate ? { game: undefined, startedMs: undefined } : { failure: VANISHED });
      delete this.containers.game;
    }
  }

  retire(nowMs: number): void {
    this.release();
    this.update({ retiredMs: nowMs });
    for (const name of ["token", "sidecar", "server.json"] as const)
      rmSync(this.folder.file(name), { recursive: true, force: true });
  }

  /** Stops watching. The processes are left as they are. */
  release(): void {
    this.#watcher?.close();
  }

  /** An adopted game is not this process's child, so only its status file announces its end. */
  #watchStatus(): void {
    try {
      this.#watcher = watch(this.folder.file("status"), { persistent: false }, this.#onChange).on("error", () => {});
    } catch {
      // Adopted pods are also polled, so this costs only promptness.
    }
  }
}
