// The driver that runs a pod's game from its image, on the user's Docker engine.
import { setMaxListeners } from "node:events";
import type { ContainerInfo } from "dockerode";
import type { Logger } from "pino";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { containerSettings } from "../../../shared/local/container-settings.ts";
import { omissions } from "../../../shared/local/images.ts";
import type { Settings } from "../../../shared/settings/settings.ts";
import { type Admission, type ContainerHandles, type PodContainers, type PodDriver, ROLES } from "../driver.ts";
import { gameContainerOf } from "../launch.ts";
import { PodFolder } from "../pod-folder.ts";
import { lastLines } from "../rules/output.ts";
import { causeOf, Engine } from "./engine.ts";
import { Images } from "./images.ts";
import { canonicalPath, DIRECTORY_LABEL, POD_LABEL, podLabels, ROLE_LABEL, withLabels } from "./labels.ts";
import { DockerPod, idIn } from "./pod.ts";

export interface DockerOptions {
  /** The setting `local.directory`. The driver touches only the containers that are labelled with it. */
  directory: string;
  /** Left out by those who only look at pods or stop them. */
  runtime?: Runtime;
}

interface Runtime {
  gatewayUrl: string;
  logger: Logger;
  /** Whether the log has this pod, whose record can then be rebuilt. */
  isLogged(podUid: string): boolean;
}

export class DockerDriver implements PodDriver {
  readonly #directory: string;
  readonly #runtime: Runtime | undefined;
  readonly #engine: Engine;
  readonly #images: Images;
  readonly #closed = new AbortController();

  constructor({ directory, runtime }: DockerOptions) {
    this.#directory = canonicalPath(directory);
    this.#runtime = runtime;
    this.#engine = new Engine(runtime?.logger);
    setMaxListeners(0, this.#closed.signal);
    this.#images = new Images(this.#engine, runtime?.logger, this.#closed.signal);
    // If the engine is away, the pod that needs it says so.
    if (runtime) this.#tidyUp(runtime).catch(() => {});
  }

  async admit(server: GameServer, settings: Settings): Promise<Admission> {
    const { template } = server.spec;
    const container = gameContainerOf(server);
    const { pullPolicy, omitted } = containerSettings(template, container);
    try {
      await this.#images.require(container.image ?? "", pullPolicy);
      await this.#images.requireSidecar(settings["local.nodeImage"]);
    } catch (error) {
      // A registry's words end up in terminals.
      return { refusal: lastLines(causeOf(error)) };
    }
    return { omitted: [...omissions(template, container), ...omitted] };
  }

  async attach(podUid: string, folder: PodFolder, handles: ContainerHandles): Promise<PodContainers> {
    // A garbled handle is no proof that the container is gone, so then it is searched for.
    const isGarbled = ROLES.some((role) => handles[role] && !idIn(handles[role]));
    const gatewayUrl = this.#runtime && new URL(this.#runtime.gatewayUrl);
    const labels = podLabels(this.#directory, podUid);
    const options = { engine: this.#engine, images: this.#images, podUid, labels, folder, gatewayUrl };
    return DockerPod.attach(options, isGarbled ? await this.find(podUid) : handles);
  }

  async find(podUid: string): Promise<ContainerHandles> {
    const labels = podLabels(this.#directory, podUid);
    const newestFirst = await this.#engine.call((docker) => docker.listContainers(withLabels(labels)));
    const handles: ContainerHandles = {};
    for (const role of ROLES) {
      const container = newestFirst.find(({ Labels }) => Labels[ROLE_LABEL] === role);
      if (container) handles[role] = { id: container.Id };
    }
    return handles;
  }

  async countContainers(): Promise<number> {
    return (await this.#containers()).length;
  }

  /** Removes every container of this folder, even one that runs or has no record. */
  async removeAll(): Promise<void> {
    await Promise.all((await this.#containers()).map(({ Id }) => this.#engine.remove(Id)));
  }

  close(): void {
    this.#closed.abort();
  }

  /** Only the containers of retired pods are removed. Any other may host a match, or be all that is left of one. */
  async #tidyUp({ logger, isLogged }: Runtime): Promise<void> {
    const containers = await this.#containers();
    // A pod's record is written before its containers are made, so the records are read second.
    const records = new Map(PodFolder.all(this.#directory).map(({ record }) => [record.uid, record]));
    const unknown: string[] = [];
    for (const { Id, Labels, Names } of containers) {
      const podUid = Labels[POD_LABEL] ?? "";
      const record = records.get(podUid);
      if (record?.retiredMs !== undefined) await this.#engine.remove(Id);
      else if (!record && !isLogged(podUid)) unknown.push(...Names);
    }
    if (unknown.length === 0) return;
    logger.warn({ containers: unknown }, "this folder has containers of unknown pods; `matchyard down` removes them");
  }

  #containers(): Promise<ContainerInfo[]> {
    const options = { ...withLabels({ [DIRECTORY_LABEL]: this.#directory }), abortSignal: this.#closed.signal };
    return this.#engine.call((docker) => docker.listContainers(options));
  }
}
