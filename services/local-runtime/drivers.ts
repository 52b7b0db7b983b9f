import type { DockerDriver, DockerOptions } from "./docker/driver.ts";
import type { PodDriver } from "./driver.ts";
import type { DriverName } from "./pod-folder.ts";
import { processDriver } from "./processes/driver.ts";

/** The drivers for one runtime folder. Docker's is loaded, and its engine called, only once a pod needs it. */
export class Drivers {
  readonly #options: DockerOptions;
  #docker: Promise<DockerDriver> | undefined;

  constructor(options: DockerOptions) {
    this.#options = options;
  }

  /** The record of a pod from release 0.1 names no driver. */
  async named(name: DriverName = "process"): Promise<PodDriver> {
    return name === "docker" ? this.docker() : processDriver;
  }

  docker(): Promise<DockerDriver> {
    this.#docker ??= import("./docker/driver.ts").then(({ DockerDriver }) => new DockerDriver(this.#options));
    return this.#docker;
  }

  /** Gives up the pulls that are under way. */
  async close(): Promise<void> {
    (await this.#docker)?.close();
  }
}
