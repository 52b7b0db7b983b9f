// The two containers of one pod in Docker, and the tunnel between its sidecar and the gateway.
import { randomBytes } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import type { ContainerCreateOptions, ContainerInspectInfo } from "dockerode";
import { z } from "zod";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { PRIVATE_FILE, readJson, readTail, replaceFile } from "../../../shared/local/files.ts";
import { signServerToken } from "../../../shared/sdk/token.ts";
import { sleep, systemClock } from "../../../shared/support/clock.ts";
import {
  type ContainerHandles,
  type ContainerStart,
  type GameStart,
  type GameStatus,
  type PodContainers,
  ROLES,
  type Role,
  type SidecarStart,
  StartRefusedError,
} from "../driver.ts";
import type { PodFolder, SidecarPorts } from "../pod-folder.ts";
import { DockerContainer } from "./container.ts";
import { gameOptions, ownPortsOf, sidecarOptions, TOKEN_VARIABLE, TUNNEL_PORT_VARIABLE } from "./container-options.ts";
import { causeOf, type Engine, statusOf } from "./engine.ts";
import type { Images } from "./images.ts";
import { containerLabels, type Labels, withLabels } from "./labels.ts";
import { SIDECAR_PROGRAM } from "./sidecar-files.ts";
import { RuntimeEnd, type TunnelAddress, tunnelKeyOf } from "./tunnel.ts";

/** An engine that hangs keeps a runtime from starting no longer than this. */
const FIRST_CHECK_TIMEOUT_MS = 10_000;
const SHORT_ID_LENGTH = 12;
const TUNNEL_FILE = "tunnel.json";

const handleSchema = z.object({ id: z.string().regex(/^[\da-f]{64}$/) });
const tunnelSchema = z.object({ port: z.int().min(1).max(65_535), key: z.hex() });

export interface DockerPodOptions {
  engine: Engine;
  images: Images;
  podUid: string;
  labels: Labels;
  folder: PodFolder;
  /** Without it, no tunnel is opened. */
  gatewayUrl?: URL;
}

export const idIn = (handle: unknown): string | undefined => handleSchema.safeParse(handle).data?.id;

/** For people. Its random end keeps it from being taken, by a stranger or by an earlier attempt. */
const containerName = ({ namespace, name }: GameServer, role: Role): string =>
  ["matchyard", namespace, name.slice(0, 100), role, randomBytes(3).toString("hex")].join("_");

function tunnelAddressOf({ Config, NetworkSettings }: ContainerInspectInfo): TunnelAddress | undefined {
  const variable = (name: string) => Config.Env.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1);
  const port = Number(NetworkSettings.Ports?.[`${variable(TUNNEL_PORT_VARIABLE)}/tcp`]?.[0]?.HostPort);
  return tunnelSchema.safeParse({ port, key: tunnelKeyOf(variable(TOKEN_VARIABLE) ?? "") }).data;
}

export class DockerPod implements PodContainers {
  /** Where the pod's ports are published. Its address inside the engine may be out of this machine's reach. */
  readonly podIp = "127.0.0.1";
  readonly portHolder = "sidecar";
  readonly pollIntervalMs = 1_000;
  readonly #options: DockerPodOptions;
  readonly #containers: Partial<Record<Role, DockerContainer>> = {};
  readonly #detached = new AbortController();
  #tunnel: RuntimeEnd | undefined;
  #onChange: (() => void) | undefined;

  private constructor(options: DockerPodOptions) {
    this.#options = options;
  }

  static async attach(options: DockerPodOptions, handles: ContainerHandles): Promise<DockerPod> {
    const pod = new DockerPod(options);
    const checks = ROLES.map((role) => {
      const id = idIn(handles[role]);
      return id && pod.#follow(role, id).firstChecked;
    });
    const checked = new AbortController();
    await Promise.race([Promise.all(checks), sleep(systemClock, FIRST_CHECK_TIMEOUT_MS, checked.signal)]);
    checked.abort();
    // The saved address lets the SDK work while the engine's API is away.
    const saved = readJson(options.folder.file(TUNNEL_FILE), tunnelSchema);
    if (saved && !pod.#tunnel && pod.isRunning("sidecar")) pod.#openTunnel(saved);
    return pod;
  }

  async startSidecar(request: SidecarStart): Promise<void> {
    const { server, settings } = request;
    const { game } = this.#containers;
    if (game) {
      // If both have ended, as they do with their engine, the game's exit says more.
      if (!(await game.inspect())?.State.Running) return;
      throw new StartRefusedError("the sidecar's container has ended, and the game has lost its network with it");
    }
    const options = sidecarOptions(server, {
      image: await this.#options.images.sidecarImage(settings["local.nodeImage"]),
      program: SIDECAR_PROGRAM,
      token: signServerToken(settings["gateway.secret"], server),
      gatewayUrl: settings["gateway.url"],
      publishAddress: settings["local.publishAddress"],
    });
    await this.#start("sidecar", options, request);
  }

  async sidecarPorts(server: GameServer): Promise<SidecarPorts | undefined> {
    const { grpc, http, health } = ownPortsOf(server);
    return this.#tunnel?.hasAnswered ? { grpc, http, health } : undefined;
  }

  async startGame(request: GameStart): Promise<void> {
    const { server, nodeName, hostIp, sidecarPorts } = request;
    const sidecar = await this.#containers.sidecar?.inspect();
    if (!sidecar?.State.Running) throw new StartRefusedError("the sidecar's container ended before the game started");
    // A game may listen on the address that it is told, so that must be the one that leads into the pod.
    const podIp = Object.values(sidecar.NetworkSettings.Networks)[0]?.IPAddress || this.podIp;
    const pod = { podUid: this.#options.podUid, podIp, nodeName, hostIp, sidecarPorts };
    await this.#start("game", gameOptions(server, pod, sidecar.Id), request);
  }

  async #start(role: Role, options: ContainerCreateOptions, { server, saveHandle }: ContainerStart): Promise<void> {
    const { engine, labels } = this.#options;
    const name = containerName(server, role);
    // Unless they are given apart, the library repeats the body in the URL, with the variables and their secrets.
    const request = { name, _query: { name }, _body: { ...options, Labels: containerLabels(labels, role) } };
    try {
      const container = await engine.call((docker) => docker.createContainer(request));
      saveHandle({ id: container.id });
      // The file is a copy of one container's output, and this may not be the first attempt.
      writeFileSync(this.outputLocation(role), "", { mode: PRIVATE_FILE });
      try {
        await engine.call(() => container.start());
      } finally {
        // A start that got no answer may have happened all the same.
        this.#follow(role, container.id);
      }
    } catch (error) {
      if (statusOf(error) === undefined) throw error;
      throw new StartRefusedError(`Docker cannot start the ${role}'s container: ${causeOf(error)}`);
    }
  }

  #follow(role: Role, id: string): DockerContainer {
    const container = new DockerContainer({
      engine: this.#options.engine,
      id,
      labels: containerLabels(this.#options.labels, role),
      outputFile: this.outputLocation(role),
      signal: this.#detached.signal,
      onRunning: role === "sidecar" ? (info) => this.#onSidecarRunning(info) : undefined,
      onEnd: () => {
        if (role === "sidecar") this.#closeTunnel();
        this.#onChange?.();
      },
    });
    this.#containers[role] = container;
    return container;
  }

  #onSidecarRunning(info: ContainerInspectInfo): void {
    const address = tunnelAddressOf(info);
    if (!address || address.port === this.#tunnel?.address.port) return;
    this.#openTunnel(address);
    try {
      replaceFile(this.#options.folder.file(TUNNEL_FILE), JSON.stringify(address));
    } catch {
      // The next runtime then has to ask the engine.
    }
  }

  #openTunnel(address: TunnelAddress): void {
    const { gatewayUrl } = this.#options;
    this.#closeTunnel();
    if (gatewayUrl) this.#tunnel = new RuntimeEnd(address, gatewayUrl, () => this.#onChange?.());
  }

  #closeTunnel(): void {
    this.#tunnel?.close();
    this.#tunnel = undefined;
  }

  async terminate(role: Role): Promise<void> {
    await this.#containers[role]?.signal("SIGTERM");
  }

  async kill(role: Role): Promise<void> {
    await this.#containers[role]?.signal("SIGKILL");
  }

  watch(onChange: () => void): void {
    this.#onChange = onChange;
  }

  needsPolling(): boolean {
    return false;
  }

  isRunning(role: Role): boolean {
    return this.#containers[role]?.isRunning ?? false;
  }

  async gameStatus(): Promise<GameStatus> {
    return this.#containers.game?.status ?? { state: "notStarted" };
  }

  async lastOutput(role: Role): Promise<string> {
    return readTail(this.outputLocation(role));
  }

  outputLocation(role: Role): string {
    return this.#options.folder.file(`${role}.log`);
  }

  describe(role: Role): string {
    return `the container ${this.#containers[role]?.id.slice(0, SHORT_ID_LENGTH)}`;
  }

  detach(): void {
    this.#onChange = undefined;
    this.#detached.abort();
    this.#closeTunnel();
  }

  async cleanUp(): Promise<void> {
    const { engine, labels, folder } = this.#options;
    rmSync(folder.file(TUNNEL_FILE), { force: true });
    if (Object.keys(this.#containers).length === 0) return;
    try {
      // They are listed, because a start that was tried again has left more containers than there are handles.
      const listed = await engine.call((docker) => docker.listContainers(withLabels(labels)));
      await Promise.all(listed.map(({ Id }) => engine.remove(Id)));
    } catch {
      // They have ended and hold nothing. The next runtime that uses Docker removes them, as does `down`.
    }
  }
}
