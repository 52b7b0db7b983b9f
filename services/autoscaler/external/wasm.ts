// Runs a policy's Wasm module in a process of its own. Only that can limit the module's memory, and survive its crash.
import { type ChildProcess, fork } from "node:child_process";
import { createHash } from "node:crypto";
import type { WasmPolicy } from "../../../shared/agones/autoscaler-spec.ts";
import type { Settings } from "../../../shared/settings/settings.ts";
import { fetchBody } from "./http.ts";
import { MAX_MODULE_BYTES, PolicyError } from "./protocol.ts";

const LOAD_TIMEOUT_SECONDS = 30;
const PAGES_PER_MEGABYTE = 16;

/** What the service sends to a module's process. Each request gets one response. */
export type ModuleRequest = { load: Uint8Array; config: Record<string, string> } | { call: string; input: string };

export interface ModuleResponse {
  output?: string;
  error?: string;
  detail?: string;
  /** The instance cannot be trusted with another call. */
  mustRestart?: boolean;
}

/** Takes one call at a time. The module is downloaded and started by the first call. */
export class WasmModule {
  readonly #policy: WasmPolicy;
  readonly #settings: Settings;
  readonly #signal: AbortSignal;
  /** The module is kept once it has loaded, so that a restart runs the same code. */
  #bytes: Buffer | undefined;
  #child: ChildProcess | undefined;

  /** The module's process is onEnded when `signal` aborts. */
  constructor(policy: WasmPolicy, settings: Settings, signal: AbortSignal) {
    this.#policy = policy;
    this.#settings = settings;
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#stop());
  }

  async call(input: string): Promise<string> {
    const child = this.#child?.connected ? this.#child : await this.#start();
    return this.#send(child, { call: this.#policy.function, input }, this.#settings["autoscaler.wasmSeconds"]);
  }

  async #download(): Promise<Buffer> {
    const { from, hash } = this.#policy;
    const timeoutSeconds = this.#settings["autoscaler.requestSeconds"];
    const bytes = await fetchBody(from.url, { maxBytes: MAX_MODULE_BYTES, timeoutSeconds, signal: this.#signal });
    const actualHash = createHash("sha256").update(bytes).digest("hex");
    if (hash && hash.toLowerCase() !== actualHash)
      throw new PolicyError("the module's SHA-256 is not wasm.hash", actualHash);
    return bytes;
  }

  async #start(): Promise<ChildProcess> {
    const bytes = this.#bytes ?? (await this.#download());
    this.#signal.throwIfAborted();
    const megabytes = this.#settings["autoscaler.wasmMegabytes"];
    const child = fork(new URL("./wasm-process.js", import.meta.url), [String(megabytes)], {
      execArgv: [`--wasm-max-mem-pages=${megabytes * PAGES_PER_MEGABYTE}`],
      env: {},
      serialization: "advanced",
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    // `#send` reports errors during a request. One that comes between requests must not crash the service.
    child.on("error", () => {});
    this.#child = child;
    await this.#send(child, { load: bytes, config: this.#policy.config ?? {} }, LOAD_TIMEOUT_SECONDS);
    this.#bytes = bytes;
    return child;
  }

  async #send(child: ChildProcess, request: ModuleRequest, seconds: number): Promise<string> {
    const { output, error, detail, mustRestart } = await new Promise<ModuleResponse>((resolve) => {
      const finish = (response: ModuleResponse) => {
        clearTimeout(timer);
        child.off("message", finish).off("exit", onEnded).off("error", onEnded);
        resolve(response);
      };
      const onEnded = () => finish({ error: "the module's process ended", mustRestart: true });
      const timedOut = { error: `the module was stopped after ${seconds} s`, mustRestart: true };
      const timer = setTimeout(finish, seconds * 1000, timedOut);
      child.on("message", finish).on("exit", onEnded).on("error", onEnded);
      child.send(request);
    });
    if (mustRestart) this.#stop();
    if (error) throw new PolicyError(error, detail);
    return output ?? "";
  }

  #stop(): void {
    this.#child?.kill("SIGKILL");
    this.#child = undefined;
  }
}
