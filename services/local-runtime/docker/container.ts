// One container in the engine: its last known state, and the copy of its output.
import type { ContainerInspectInfo } from "dockerode";
import { sleep, systemClock } from "../../../shared/support/clock.ts";
import type { GameStatus } from "../driver.ts";
import { type Engine, statusOf } from "./engine.ts";
import { hasLabels, type Labels } from "./labels.ts";
import { completeFile, withoutHeaders } from "./output.ts";

const RETRY_MS = 1_000;
/** The engine's answers to a signal for a container that has just ended. */
const NOT_RUNNING = [404, 409];

export interface DockerContainerOptions {
  engine: Engine;
  id: string;
  /** A container without these is not ours, whatever a record says, and counts as gone. */
  labels: Labels;
  outputFile: string;
  /** Ends the watching, and leaves the container as it is. */
  signal: AbortSignal;
  onRunning?(info: ContainerInspectInfo): void;
  onEnd(): void;
}

function endOf(info: ContainerInspectInfo | undefined): GameStatus {
  if (!info) return { state: "vanished" };
  const { Status, ExitCode, OOMKilled } = info.State;
  if (Status === "created") return { state: "notStarted" };
  // The engine also sets the flag if only a child was killed, and the game went on to finish.
  return { state: "exited", exitCode: ExitCode, isOutOfMemory: OOMKilled && ExitCode !== 0 };
}

export class DockerContainer {
  readonly id: string;
  /** It counts as running until the engine says otherwise. An engine that does not answer says nothing. */
  status: GameStatus = { state: "running" };
  /** Resolves once the engine has said how the container is, or has failed to. */
  readonly firstChecked: Promise<void>;
  readonly #options: DockerContainerOptions;
  /** Whether the engine has shown it running, with our labels, since the last failed call. */
  #isInTouch = false;
  #unsentSignal: NodeJS.Signals | undefined;

  constructor(options: DockerContainerOptions) {
    this.id = options.id;
    this.#options = options;
    this.firstChecked = new Promise((onChecked) => void this.#watch(onChecked));
  }

  get isRunning(): boolean {
    return this.status.state === "running";
  }

  /** Asks the engine now. Undefined if it has no such container of ours. */
  async inspect(): Promise<ContainerInspectInfo | undefined> {
    const { engine, id, labels, signal: abortSignal } = this.#options;
    const info = await engine.callUnlessMissing((docker) => docker.getContainer(id).inspect({ abortSignal }));
    return hasLabels(info?.Config.Labels, labels) ? info : undefined;
  }

  /** While the engine is away, the signal is kept until it is back. */
  async signal(signal: NodeJS.Signals): Promise<void> {
    if (!this.isRunning) return;
    this.#unsentSignal = signal;
    if (this.#isInTouch) await this.#sendSignal();
  }

  async #sendSignal(): Promise<void> {
    const { engine, id, signal: abortSignal } = this.#options;
    const signal = this.#unsentSignal;
    if (!signal) return;
    this.#unsentSignal = undefined;
    try {
      await engine.call((docker) => docker.getContainer(id).kill({ signal, abortSignal }));
    } catch (error) {
      if (!NOT_RUNNING.includes(statusOf(error) ?? 0)) this.#unsentSignal ??= signal;
    }
  }

  async #watch(onChecked: () => void): Promise<void> {
    const { signal, onEnd } = this.#options;
    while (this.isRunning && !signal.aborted) {
      try {
        const info = await this.inspect();
        signal.throwIfAborted();
        if (info?.State.Running) await this.#followUntilEnd(info, onChecked);
        else await this.#noteEnd(info);
      } catch {
        this.#isInTouch = false;
        onChecked();
        await sleep(systemClock, RETRY_MS, signal);
      }
    }
    onChecked();
    if (!signal.aborted) onEnd();
  }

  async #followUntilEnd(info: ContainerInspectInfo, onChecked: () => void): Promise<void> {
    const { engine, id, signal: abortSignal, onRunning } = this.#options;
    this.#isInTouch = true;
    onRunning?.(info);
    onChecked();
    await this.#sendSignal();
    await this.#copyOutput(info);
    // The output can end a moment before the container does.
    await engine.call((docker) => docker.getContainer(id).wait({ abortSignal }), Number.POSITIVE_INFINITY);
  }

  /** The output comes first, since a report of the end quotes it, and the container is removed after that. */
  async #noteEnd(info: ContainerInspectInfo | undefined): Promise<void> {
    this.#isInTouch = false;
    const status = endOf(info);
    try {
      // It is read once more, because the engine can cut off the last lines for a reader that follows.
      if (info && status.state === "exited") await this.#copyOutput(info);
    } catch (error) {
      // The engine refuses the output of a container that someone is removing.
      if (statusOf(error) === undefined) throw error;
    }
    this.status = status;
  }

  /** Resolves when the container's output ends. */
  async #copyOutput({ Config }: ContainerInspectInfo): Promise<void> {
    const { engine, id, outputFile, signal } = this.#options;
    const options = { follow: true, stdout: true, stderr: true, abortSignal: signal } as const;
    const stream = (await engine.call((docker) => docker.getContainer(id).logs(options))) as AsyncIterable<Buffer>;
    await completeFile(outputFile, Config.Tty ? stream : withoutHeaders(stream), signal);
  }
}
