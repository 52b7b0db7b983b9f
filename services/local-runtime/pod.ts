import { constants } from "node:os";
import type { PodObservation } from "../../shared/domain/observe.ts";
import type { PodContainers, PodDriver, Role } from "./driver.ts";
import type { PodFolder, PodRecord, StoredPod } from "./pod-folder.ts";
import { exitOf } from "./rules/output.ts";

const VANISHED = { reason: "Vanished", message: "its processes are gone, and left no exit status" };

/** What is reported of a pod. The version is added when the report is made. */
export type PodReport = Omit<PodObservation, "version">;

/** One pod: its record on disk, its containers, and what this runtime remembers of it. */
export class Pod {
  readonly folder: PodFolder;
  readonly containers: PodContainers;
  #record: PodRecord;

  // These are not stored, so a restart forgets them. Their times are on the monotonic clock.
  /** How often and when this runtime last started the sidecar, for the back-off. */
  readonly sidecarStarts: { count: number; lastMs?: number } = { count: 0 };
  /** When this runtime started the game, if it did. */
  gameStartedMs: number | undefined;
  /** When this runtime began to wait for each container to end. */
  readonly stoppingSinceMs: Partial<Record<Role, number>> = {};
  /** Why no node takes the pod yet. */
  unschedulable: string | undefined;

  private constructor({ folder, record }: StoredPod, containers: PodContainers) {
    this.folder = folder;
    this.#record = record;
    this.containers = containers;
  }

  static async attach(driver: PodDriver, stored: StoredPod): Promise<Pod> {
    const { uid, game, sidecar } = stored.record;
    return new Pod(stored, await driver.attach(uid, stored.folder, { game, sidecar }));
  }

  get record(): Readonly<PodRecord> {
    return this.#record;
  }

  /** Whether the game's exit or the pod's failure is recorded. Its containers may still be running. */
  get hasEnded(): boolean {
    return Boolean(this.#record.exit || this.#record.failure);
  }

  get hasRunningContainers(): boolean {
    return this.containers.isRunning("game") || this.containers.isRunning("sidecar");
  }

  get report(): PodReport {
    const { uid, nodeName, startedMs, exit, failure, terminatingMs } = this.#record;
    const placement = nodeName ? { nodeName, ips: [this.containers.podIp] } : { unschedulable: this.unschedulable };
    const report: PodReport = { uid, ...placement, startedMs, exit, failure };
    if (terminatingMs !== undefined) report.terminating = true;
    return report;
  }

  /** Writes to the disk first, so that the runtime never acts on something that a restart would forget. */
  update(change: Partial<PodRecord>): void {
    const record = { ...this.#record, ...change };
    this.folder.writeRecord(record);
    this.#record = record;
  }

  /** Records the game's end, if it has ended. `loggedStartMs` is what the log says of its start. */
  async checkGame(loggedStartMs: number | undefined): Promise<void> {
    const startedMs = this.#record.startedMs ?? loggedStartMs;
    if (this.hasEnded || startedMs === undefined) return;
    const status = await this.containers.gameStatus();
    if (status.state === "running") return;
    if (status.state === "exited") {
      const output = await this.containers.lastOutput("game");
      this.update({ exit: exitOf(status.exitCode, output, { ...constants.signals }, status.isOutOfMemory) });
    } else if (status.state === "notStarted" && loggedStartMs === undefined) {
      // An earlier runtime died in the middle of the start, so the game can be started afresh.
      this.update({ game: undefined, startedMs: undefined });
    } else {
      this.update({ failure: VANISHED });
    }
  }

  /** For a pod with no container left. Only its record and its output stay. */
  async retire(nowMs: number): Promise<void> {
    this.containers.detach();
    this.update({ retiredMs: nowMs });
    this.folder.removeServer();
    await this.containers.cleanUp();
  }
}
