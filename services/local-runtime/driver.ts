// The seam between the local runtime and whatever runs its pods. The runtime decides what to start and stop, and when,
// keeps the records, and reports to the log. A driver only starts, stops and watches containers.
import type { GameServer } from "../../shared/domain/entities.ts";
import type { Settings } from "../../shared/settings/settings.ts";
import { UserError } from "../../shared/support/errors.ts";
import type { PodFolder, SidecarPorts } from "./pod-folder.ts";

/** A pod's two containers, in the order in which they are stopped. */
export const ROLES = ["game", "sidecar"] as const;
export type Role = (typeof ROLES)[number];

/** The JSON by which a driver finds a container again. The runtime stores it, and never looks inside. */
export type ContainerHandle = Readonly<Record<string, unknown>>;
export type ContainerHandles = Partial<Record<Role, ContainerHandle>>;

export interface PodDriver {
  /** Says whether the server's pod can run, before the pod is made. It may take as long as fetching an image does. */
  admit(server: GameServer, settings: Settings): Promise<Admission>;
  /**
   * Gives control of a pod's containers, and starts nothing. A new pod has no handles. A pod that an earlier runtime
   * started has those that were saved. The driver may keep files of its own in `folder`.
   */
  attach(podUid: string, folder: PodFolder, handles: ContainerHandles): Promise<PodContainers>;
  /** Looks for the running containers of a pod whose handles are lost. */
  find(podUid: string): Promise<ContainerHandles>;
}

/** Why the pod cannot run, or else which parts of its manifest will be left out. */
export type Admission = { refusal: string } | { omitted: string[] };

/** The containers of one pod. They outlive the runtime, and the driver never restarts one. */
export interface PodContainers {
  readonly podIp: string;
  /** The container that holds the pod's ports of this machine while it runs. */
  readonly portHolder: Role;
  /** How often the runtime should check a container that needs polling. */
  readonly pollIntervalMs: number;

  startSidecar(request: SidecarStart): Promise<void>;
  /** The ports on which the sidecar listens, once it does. */
  sidecarPorts(server: GameServer): Promise<SidecarPorts | undefined>;
  startGame(request: GameStart): Promise<void>;

  /** Asks a container to stop, and does not wait for it. Like `kill`, it does nothing to one that is not running. */
  terminate(role: Role): Promise<void>;
  kill(role: Role): Promise<void>;

  /** From now on, calls `onChange` when a container may have ended. */
  watch(onChange: () => void): void;
  /** Whether `watch` might miss the container's end. */
  needsPolling(role: Role): boolean;
  /**
   * True while any part of the container is left, and so may hold a port. The scheduler cannot wait for the answer, so
   * a driver that would have to ask an engine answers from a cache.
   */
  isRunning(role: Role): boolean;
  gameStatus(): Promise<GameStatus>;
  /** The last few kibibytes that the container has printed. */
  lastOutput(role: Role): Promise<string>;
  /** For messages: where a person finds the container's output. */
  outputLocation(role: Role): string;
  /** For messages: a name by which a person finds the container. */
  describe(role: Role): string;

  /** Stops watching, and leaves the containers as they are. */
  detach(): void;
  /** Removes all that is left of the ended containers, apart from their output. */
  cleanUp(): Promise<void>;
}

export interface ContainerStart {
  server: GameServer;
  settings: Settings;
  /**
   * The container must not run until this has returned, nor at all if it throws. That way there is never a container
   * that the next runtime does not know of.
   */
  saveHandle(handle: ContainerHandle): void;
}

export interface SidecarStart extends ContainerStart {
  /** The ports that the game already knows. Without them, the sidecar takes free ones. */
  ports?: SidecarPorts;
}

export interface GameStart extends ContainerStart {
  nodeName: string;
  hostIp: string;
  sidecarPorts: SidecarPorts;
}

export type GameStatus =
  | { state: "running" }
  /** As in Kubernetes, the code of a game that a signal ended is 128 plus the signal's number. */
  | { state: "exited"; exitCode: number; isOutOfMemory?: boolean }
  /** It ran and is gone, and nothing tells how it ended. */
  | { state: "vanished" }
  /** Nothing shows that it ever ran. A runtime may have died just after saving its handle. */
  | { state: "notStarted" };

/** The manifest asks for something that this machine lacks. The message is reported as it is. */
export class StartRefusedError extends Error {}

/** What the driver relies on does not answer. That says nothing about any container. */
export class DriverUnavailableError extends UserError {}
