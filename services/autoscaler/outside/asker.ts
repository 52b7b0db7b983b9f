import { setMaxListeners } from "node:events";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { escapeInvisible } from "../../../shared/support/quote.ts";
import type { Answer, Question } from "../rules/evaluate.ts";
import { Failure } from "./failure.ts";
import { exchange } from "./http.ts";
import { WasmModule } from "./wasm.ts";
import { answerIn, MAX_REPLY_BYTES } from "./wire.ts";

type Context = Pick<ServiceContext, "settings" | "logger">;

/** Puts the questions of one generation of one autoscaler to its webhooks and modules. */
export class Asker {
  readonly #context: Context;
  readonly #closing = new AbortController();
  /** By entry. */
  readonly #modules = new Map<number, WasmModule>();

  constructor(context: Context) {
    this.#context = context;
    setMaxListeners(0, this.#closing.signal);
  }

  /** Never rejects: a failure is an answer too. */
  async ask(question: Question, review: string): Promise<Answer> {
    const { settings, logger } = this.#context;
    try {
      return answerIn(await this.#reply(question, review), settings["autoscaler.maxAnswer"]);
    } catch (error) {
      if (this.#closing.signal.aborted) return { error: "the call was cancelled" };
      if (!(error instanceof Failure)) {
        logger.error({ err: error }, "cannot ask a policy");
        return { error: "the call could not be made" };
      }
      const detail = error.detail && escapeInvisible(error.detail.slice(0, 300));
      logger.warn({ entry: question.entry, cause: error.message, detail }, "a policy failed");
      return { error: error.message };
    }
  }

  close(): void {
    this.#closing.abort();
  }

  async #reply({ entry, policy }: Question, body: string): Promise<string> {
    const { settings } = this.#context;
    const { signal } = this.#closing;
    if (policy.type === "Webhook") {
      const seconds = settings["autoscaler.requestSeconds"];
      return String(await exchange(policy.webhook, { body, maxBytes: MAX_REPLY_BYTES, seconds, signal }));
    }
    const module = this.#modules.get(entry) ?? new WasmModule(policy.wasm, settings, signal);
    this.#modules.set(entry, module);
    return module.call(body);
  }
}
