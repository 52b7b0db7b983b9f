import { type ChildProcess, fork } from "node:child_process";
import { createHash } from "node:crypto";
import type { WasmPolicy } from "../../../shared/agones/autoscaler-spec.ts";
import type { Settings } from "../../../shared/settings/settings.ts";
import { Failure } from "./failure.ts";
import { exchange } from "./http.ts";
import type { Order, Report } from "./wasm-messages.ts";
import { MAX_MODULE_BYTES } from "./wire.ts";

const LOAD_SECONDS = 30;
const PAGES_PER_MEGABYTE = 16;

/** One policy's module, in a process of its own: only that bounds its memory and survives its crash. One call at a time. */
export class WasmModule {
  readonly #policy: WasmPolicy;
  readonly #settings: Settings;
  readonly #signal: AbortSignal;
  /** Kept once it has loaded, so that a restart runs the same code. */
  #bytes: Buffer | undefined;
  #child: ChildProcess | undefined;

  /** It lasts until `signal` aborts. */
  constructor(policy: WasmPolicy, settings: Settings, signal: AbortSignal) {
    this.#policy = policy;
    this.#settings = settings;
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#stop());
  }

  async call(input: string): Promise<string> {
    const child = this.#child?.connected ? this.#child : await this.#start();
    return this.#order(child, { call: this.#policy.function, input }, this.#settings["autoscaler.wasmSeconds"]);
  }

  async #fetch(): Promise<Buffer> {
    const { from, hash } = this.#policy;
    const seconds = this.#settings["autoscaler.requestSeconds"];
    const bytes = await exchange(from.url, { maxBytes: MAX_MODULE_BYTES, seconds, signal: this.#signal });
    const found = createHash("sha256").update(bytes).digest("hex");
    if (hash && hash.toLowerCase() !== found) throw new Failure("the module's SHA-256 is not wasm.hash", found);
    return bytes;
  }

  async #start(): Promise<ChildProcess> {
    const bytes = this.#bytes ?? (await this.#fetch());
    this.#signal.throwIfAborted();
    const megabytes = this.#settings["autoscaler.wasmMegabytes"];
    const child = fork(new URL("./wasm-process.js", import.meta.url), [String(megabytes)], {
      execArgv: [`--wasm-max-mem-pages=${megabytes * PAGES_PER_MEGABYTE}`],
      env: {},
      serialization: "advanced",
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    this.#child = child.on("error", () => {});
    await this.#order(child, { load: bytes, config: this.#policy.config ?? {} }, LOAD_SECONDS);
    this.#bytes = bytes;
    return child;
  }

  async #order(child: ChildProcess, order: Order, seconds: number): Promise<string> {
    const { output, error, detail, isSpent } = await new Promise<Report>((resolve) => {
      const finish = (report: Report) => {
        clearTimeout(timer);
        child.off("message", finish).off("exit", ended).off("error", ended);
        resolve(report);
      };
      const ended = () => finish({ error: "the module's process ended", isSpent: true });
      const late = { error: `the module was stopped after ${seconds} s`, isSpent: true };
      const timer = setTimeout(finish, seconds * 1000, late);
      child.on("message", finish).on("exit", ended).on("error", ended).send(order);
    });
    if (isSpent) this.#stop();
    if (error) throw new Failure(error, detail);
    return output ?? "";
  }

  #stop(): void {
    this.#child?.kill("SIGKILL");
    this.#child = undefined;
  }
}
