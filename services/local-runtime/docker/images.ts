// Makes sure that the engine has the images of a pod. Pods that need the same image share one pull or build.
import { createHash } from "node:crypto";
import { createInterface } from "node:readline";
import type { Logger } from "pino";
import type { PullPolicy } from "../../../shared/local/container-settings.ts";
import { DriverUnavailableError, StartRefusedError } from "../driver.ts";
import { causeOf, type Engine } from "./engine.ts";
import { buildContext, findSidecarFiles, type SidecarFiles } from "./sidecar-files.ts";

/** The name goes into a URL, a Dockerfile, and a command that the user may paste into a shell. */
const IMAGE_NAME = /^(?!.*\.\.)[a-z\d][\w./:@-]{0,511}$/i;
/** A failed pull stands for this long, so that a registry is not asked once for each server of a fleet. */
const FAILURE_KEPT_MS = 10_000;
const SLOW_PULL_MS = 5_000;
const NEEDS_LOGIN = /denied|unauthorized|authoriz|authenticat|credentials|login|forbidden/i;
const NO_TIMEOUT = Number.POSITIVE_INFINITY;

/** Reads the progress of a pull or a build to its end. The engine reports a failure in it, and not by a status. */
async function finish(progress: NodeJS.ReadableStream): Promise<void> {
  for await (const line of createInterface({ input: progress })) {
    const { error, errorDetail } = JSON.parse(line || "{}");
    if (errorDetail || error) throw new Error(errorDetail?.message ?? error);
  }
}

export class Images {
  readonly #engine: Engine;
  readonly #logger: Logger | undefined;
  readonly #signal: AbortSignal;
  /** The pulls and builds that are under way or have just failed, by image. */
  readonly #jobs = new Map<string, Promise<void>>();
  #sidecarFiles: Promise<SidecarFiles> | undefined;

  constructor(engine: Engine, logger: Logger | undefined, signal: AbortSignal) {
    this.#engine = engine;
    this.#logger = logger;
    this.#signal = signal;
  }

  async require(image: string, policy: PullPolicy): Promise<void> {
    if (!IMAGE_NAME.test(image)) throw new StartRefusedError(`${JSON.stringify(image)} is not the name of an image`);
    const isPresent = await this.#has(image);
    if (isPresent && policy !== "Always") return;
    if (policy === "Never") {
      throw new StartRefusedError(`the Docker engine lacks the image ${image}, and imagePullPolicy is Never`);
    }
    try {
      await this.#share(image, () => this.#pull(image));
    } catch (error) {
      if (!isPresent || !(error instanceof StartRefusedError)) throw error;
      // Otherwise a manifest with `Always` could never use a private image that the user has pulled by hand.
      this.#logger?.warn({ image, cause: error.message }, "using the engine's copy of an image that cannot be pulled");
    }
  }

  /** The name of the image that holds this installation's sidecar, on top of `baseImage`. */
  async sidecarImage(baseImage: string): Promise<string> {
    const { fingerprint } = await this.#files();
    const tag = createHash("sha256").update(`${baseImage}\0${fingerprint}`).digest("hex").slice(0, 12);
    return `localhost/matchyard-sidecar:${tag}`;
  }

  async requireSidecar(baseImage: string): Promise<void> {
    const image = await this.sidecarImage(baseImage);
    await this.#share(image, async () => {
      if (await this.#has(image)) return;
      try {
        await this.require(baseImage, "IfNotPresent");
        await this.#build(image, baseImage);
      } catch (error) {
        if (error instanceof DriverUnavailableError) throw error;
        throw new StartRefusedError(`cannot make the sidecar's image from local.nodeImage: ${causeOf(error)}`);
      }
    });
  }

  #files(): Promise<SidecarFiles> {
    this.#sidecarFiles ??= findSidecarFiles().catch((error: unknown) => {
      this.#sidecarFiles = undefined;
      throw error;
    });
    return this.#sidecarFiles;
  }

  async #has(image: string): Promise<boolean> {
    return (await this.#engine.callUnlessMissing((docker) => docker.getImage(image).inspect())) !== undefined;
  }

  #share(image: string, work: () => Promise<void>): Promise<void> {
    const running = this.#jobs.get(image);
    if (running) return running;
    const job = work();
    const forget = () => this.#jobs.delete(image);
    this.#jobs.set(image, job);
    job.then(forget, (error) => setTimeout(forget, error instanceof StartRefusedError ? FAILURE_KEPT_MS : 0).unref());
    return job;
  }

  async #pull(image: string): Promise<void> {
    this.#logger?.info({ image }, "pulling an image");
    const warn = () => this.#logger?.warn({ image }, "still pulling an image; its servers stay Creating until then");
    const slow = setTimeout(warn, SLOW_PULL_MS).unref();
    try {
      await finish(await this.#engine.call((docker) => docker.pull(image, { abortSignal: this.#signal }), NO_TIMEOUT));
    } catch (error) {
      if (error instanceof DriverUnavailableError) throw error;
      const cause = causeOf(error);
      const advice = NEEDS_LOGIN.test(cause) ? `; if it is private, fetch it with \`docker pull ${image}\` first` : "";
      throw new StartRefusedError(`cannot pull the image ${image}: ${cause}${advice}`);
    } finally {
      clearTimeout(slow);
    }
  }

  async #build(image: string, baseImage: string): Promise<void> {
    this.#logger?.info({ image, baseImage }, "making the sidecar's image");
    const context = await buildContext(baseImage, await this.#files());
    const options = { t: image, forcerm: true, abortSignal: this.#signal };
    await finish(await this.#engine.call((docker) => docker.buildImage(context, options), NO_TIMEOUT));
  }
}
