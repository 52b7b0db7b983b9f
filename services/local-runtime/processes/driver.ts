// The driver that runs each container as a process group on this machine, without isolation.
import { existsSync, type FSWatcher, rmSync, statSync, watch } from "node:fs";
import { z } from "zod";
import { readTail, readText, unlessMissing } from "../../../shared/local/files.ts";
import { EXAMPLE_IMAGE, noCommandMessage, omissions } from "../../../shared/local/images.ts";
import type { Settings } from "../../../shared/settings/settings.ts";
import { exitCodeFor } from "../../../shared/support/exit-code.ts";
import {
  type ContainerHandle,
  type ContainerHandles,
  type GameStart,
  type GameStatus,
  type PodContainers,
  type PodDriver,
  ROLES,
  type Role,
  type SidecarStart,
  StartRefusedError,
} from "../driver.ts";
import { commandOf, gameContainerOf, type ImageCommands, type Launch, launchOf } from "../launch.ts";
import type { PodFolder, SidecarPorts } from "../pod-folder.ts";
import { announcedPorts, compiled, prepareSidecar } from "../sidecar.ts";
import { ProcessContainer } from "./container.ts";
import { ProcessGroup } from "./process-group.ts";

/** A handle names the leader of the group. A signal to group 0 or 1 would reach far more than a pod. */
const handleSchema = z.object({ pid: z.int().min(2), started: z.string() });

const containerIdOf = (podUid: string, role: Role): string => `${podUid}/${role}`;

export function imageCommands(settings: Settings): ImageCommands {
  const exampleGame = [process.execPath, compiled("infra/example/game.js")];
  return { [EXAMPLE_IMAGE]: exampleGame, ...settings["local.images"] };
}

export const processDriver: PodDriver = {
  async admit(server, settings) {
    const container = gameContainerOf(server);
    if (!commandOf(container, imageCommands(settings))) return { refusal: noCommandMessage(container) };
    return { omitted: omissions(server.spec.template, container) };
  },

  attach: async (podUid, folder, handles) => new PodProcesses(podUid, folder, handles),

  async find(podUid) {
    const handles: ContainerHandles = {};
    for (const role of ROLES) {
      const group = ProcessGroup.find(containerIdOf(podUid, role));
      if (group) handles[role] = { ...group.leader };
    }
    return handles;
  },
};

/** A garbled handle is no proof that the container is gone, so then it is searched for. */
function groupOf(handle: ContainerHandle, containerId: string): ProcessGroup | undefined {
  const leader = handleSchema.safeParse(handle).data;
  return leader ? new ProcessGroup(leader, containerId) : ProcessGroup.find(containerId);
}

class PodProcesses implements PodContainers {
  readonly podIp = "127.0.0.1";
  readonly portHolder = "game";
  // Where there is no /proc, each check costs a run of `ps`.
  readonly pollIntervalMs = process.platform === "linux" ? 1_000 : 5_000;
  readonly #podUid: string;
  readonly #folder: PodFolder;
  /** The game's shell makes this file before it runs the game, and writes the exit code to it afterwards. */
  readonly #statusFile: string;
  readonly #containers: Partial<Record<Role, ProcessContainer>> = {};
  #onChange: (() => void) | undefined;
  #statusWatcher: FSWatcher | undefined;

  constructor(podUid: string, folder: PodFolder, handles: ContainerHandles) {
    this.#podUid = podUid;
    this.#folder = folder;
    this.#statusFile = folder.file("status");
    for (const role of ROLES) {
      const handle = handles[role];
      const group = handle && groupOf(handle, containerIdOf(podUid, role));
      if (group) this.#containers[role] = new ProcessContainer(group);
    }
  }

  async startSidecar({ settings, server, ports, saveHandle }: SidecarStart): Promise<void> {
    await this.#start("sidecar", prepareSidecar(settings, server, this.#folder, ports), saveHandle);
  }

  async sidecarPorts(): Promise<SidecarPorts | undefined> {
    return announcedPorts(this.#folder);
  }

  async startGame({ settings, server, nodeName, hostIp, sidecarPorts, saveHandle }: GameStart): Promise<void> {
    const pod = { podUid: this.#podUid, podIp: this.podIp, nodeName, hostIp, sidecarPorts };
    const launch = launchOf(server, imageCommands(settings), pod);
    const { workingDir } = launch;
    if (workingDir && !unlessMissing(() => statSync(workingDir))?.isDirectory()) {
      throw new StartRefusedError(`workingDir ${JSON.stringify(workingDir)} is not a folder on this machine`);
    }
    await this.#start("game", launch, saveHandle);
  }

  async #start(role: Role, launch: Launch, saveHandle: (handle: ContainerHandle) => void): Promise<void> {
    this.#containers[role] = await ProcessContainer.start({
      ...launch,
      containerId: containerIdOf(this.#podUid, role),
      outputFile: this.outputLocation(role),
      statusFile: role === "game" ? this.#statusFile : undefined,
      saveLeader: (leader) => saveHandle({ ...leader }),
      onExit: () => this.#onChange?.(),
    });
  }

  async terminate(role: Role): Promise<void> {
    this.#containers[role]?.signal("SIGTERM");
  }

  async kill(role: Role): Promise<void> {
    this.#containers[role]?.signal("SIGKILL");
  }

  watch(onChange: () => void): void {
    this.#onChange = onChange;
    if (!this.#containers.game) return;
    // An adopted game is not this process's child, so only its status file announces its end.
    try {
      this.#statusWatcher = watch(this.#statusFile, { persistent: false }, onChange).on("error", () => {});
    } catch {
      // Adopted games are also polled, so their end is only noticed later.
    }
  }

  needsPolling(role: Role): boolean {
    const container = this.#containers[role];
    return container !== undefined && !container.isLiveChild;
  }

  isRunning(role: Role): boolean {
    return this.#containers[role]?.isRunning ?? false;
  }

  async gameStatus(): Promise<GameStatus> {
    // The shell writes the file just before the group ends, so the file must be read second.
    const isRunning = this.isRunning("game");
    const status = readText(this.#statusFile) ?? "";
    if (/^\d+\n$/.test(status)) return { state: "exited", exitCode: Number(status) };
    if (isRunning) return { state: "running" };
    // SIGKILL ends the shell too, before it can write anything.
    if (this.#containers.game?.wasKilled) return { state: "exited", exitCode: exitCodeFor("SIGKILL") };
    return { state: existsSync(this.#statusFile) ? "vanished" : "notStarted" };
  }

  async lastOutput(role: Role): Promise<string> {
    return readTail(this.outputLocation(role));
  }

  outputLocation(role: Role): string {
    return this.#folder.file(`${role}.log`);
  }

  describe(role: Role): string {
    return `the process group ${this.#containers[role]?.group.leader.pid}`;
  }

  detach(): void {
    this.#statusWatcher?.close();
    this.#onChange = undefined;
  }

  async cleanUp(): Promise<void> {
    for (const name of ["token", "sidecar"]) rmSync(this.#folder.file(name), { recursive: true, force: true });
  }
}
