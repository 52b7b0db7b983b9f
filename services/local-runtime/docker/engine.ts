// The connection to the user's Docker engine.
import Docker from "dockerode";
import type { Logger } from "pino";
import { messageOf } from "../../../shared/support/errors.ts";
import { DriverUnavailableError } from "../driver.ts";

const CALL_TIMEOUT_MS = 60_000;

/** The HTTP status of an error that the engine answered with. Undefined if there was no answer. */
export const statusOf = (error: unknown): number | undefined =>
  error instanceof Error && "statusCode" in error ? Number(error.statusCode) : undefined;

/** An error in the engine's words, without the library's prefix. */
export const causeOf = (error: unknown): string =>
  messageOf(error)
    .replace(/^\(HTTP code \d+\) .*? - /, "")
    .trim();

export class Engine {
  readonly #logger: Logger | undefined;
  #client: Docker | undefined;
  #isAway = false;

  constructor(logger?: Logger) {
    this.#logger = logger;
  }

  /**
   * Resolves with what `request` does. Rejects with the engine's error, or with a `DriverUnavailableError` if it gave
   * no answer. A stream that `request` resolves with has no time limit.
   */
  async call<T>(request: (docker: Docker) => Promise<T>, timeoutMs = CALL_TIMEOUT_MS): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    const timedOut = new Promise<never>((_, reject) => {
      if (timeoutMs === Number.POSITIVE_INFINITY) return;
      timer = setTimeout(() => reject(new Error(`no answer in ${timeoutMs / 1_000} s`)), timeoutMs).unref();
    });
    try {
      // This throws if DOCKER_HOST or its certificates are wrong.
      this.#client ??= new Docker();
      const result = await Promise.race([request(this.#client), timedOut]);
      if (this.#isAway) this.#logger?.info("the Docker engine answers again");
      this.#isAway = false;
      return result;
    } catch (error) {
      if (statusOf(error) !== undefined || (error instanceof Error && error.name === "AbortError")) throw error;
      // A name with several addresses fails with a code and no message.
      const cause = messageOf(error) || String((error as NodeJS.ErrnoException).code);
      if (!this.#isAway)
        this.#logger?.warn({ cause }, "cannot reach the Docker engine; its games are left as they are");
      this.#isAway = true;
      throw new DriverUnavailableError(
        `cannot reach the Docker engine (${cause}); start it, or name it in DOCKER_HOST`,
      );
    } finally {
      clearTimeout(timer);
    }
  }

  /** As `call`, but resolves with undefined if the engine does not have the thing. */
  async callUnlessMissing<T>(request: (docker: Docker) => Promise<T>): Promise<T | undefined> {
    try {
      return await this.call(request);
    } catch (error) {
      if (statusOf(error) === 404) return undefined;
      throw error;
    }
  }

  /** Removes a container, and the unnamed volumes that its image asked for. */
  async remove(id: string): Promise<void> {
    await this.callUnlessMissing((docker) => docker.getContainer(id).remove({ force: true, v: true }));
  }
}
