import { setMaxListeners } from "node:events";
import type { ExternalAnswer, ExternalQuestion } from "../../../shared/domain/scaling/evaluate.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { escapeInvisible } from "../../../shared/support/quote.ts";
import { fetchBody } from "./http.ts";
import { MAX_REPLY_BYTES, PolicyError, parseAnswer } from "./protocol.ts";
import { WasmModule } from "./wasm.ts";

const MAX_DETAIL_LENGTH = 300;

type Context = Pick<ServiceContext, "settings" | "logger">;

/** Calls the webhooks and Wasm modules of one generation of one autoscaler. */
export class ExternalPolicyClient {
  readonly #context: Context;
  readonly #closing = new AbortController();
  /** By their index in the policy's chain. */
  readonly #modules = new Map<number, WasmModule>();

  constructor(context: Context) {
    this.#context = context;
    // Each module listens to this signal, and a chain may have any number of them.
    setMaxListeners(0, this.#closing.signal);
  }

  /** Never rejects, because a failure is an answer too. */
  async ask(question: ExternalQuestion, review: string): Promise<ExternalAnswer> {
    const { settings, logger } = this.#context;
    try {
      const reply = await this.#call(question, review);
      return parseAnswer(reply, settings["autoscaler.maxAnswer"]);
    } catch (error) {
      if (this.#closing.signal.aborted) return { error: "the call was cancelled" };
      if (!(error instanceof PolicyError)) {
        logger.error({ err: error }, "cannot ask a policy");
        return { error: "the call could not be made" };
      }
      const detail = error.detail && escapeInvisible(error.detail.slice(0, MAX_DETAIL_LENGTH));
      logger.warn({ entry: question.entry, cause: error.message, detail }, "a policy failed");
      return { error: error.message };
    }
  }

  close(): void {
    this.#closing.abort();
  }

  async #call({ entry, policy }: ExternalQuestion, body: string): Promise<string> {
    const { settings } = this.#context;
    const { signal } = this.#closing;
    if (policy.type === "Webhook") {
      const timeoutSeconds = settings["autoscaler.requestSeconds"];
      const reply = await fetchBody(policy.webhook, { body, maxBytes: MAX_REPLY_BYTES, timeoutSeconds, signal });
      return reply.toString();
    }
    const module = this.#modules.get(entry) ?? new WasmModule(policy.wasm, settings, signal);
    this.#modules.set(entry, module);
    return module.call(body);
  }
}
