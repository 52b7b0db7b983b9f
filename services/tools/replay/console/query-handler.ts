import type { Query, QueryParameters, Reply, Topic } from "../../../../shared/console/contract.ts";
import { DEFAULT_SPAN_SECONDS, requestedFromMs } from "../../../../shared/console/history.ts";
import { runQuery } from "../../../../shared/console/query.ts";
import { readHead } from "../../../../shared/log/history.ts";
import type { Head } from "../../../../shared/log/log.ts";
import { HistoryWindow, type LogSource } from "./history-window.ts";
import { WhatIfRunner } from "./what-if-runner.ts";

/** Answers the console from at most two windows on the log: one that follows it, and one of a period long past. */
export class QueryHandler {
  readonly #source: LogSource;
  readonly #whatIfs: WhatIfRunner;
  #live: HistoryWindow | undefined;
  #past: HistoryWindow | undefined;

  constructor(source: LogSource) {
    this.#source = source;
    this.#whatIfs = new WhatIfRunner(source);
  }

  async ask({ topic, question }: Query): Promise<Reply<Topic>> {
    const head = await readHead(this.#source.log);
    if (topic === "what-if") return this.#whatIfs.ask(head, question);
    const window = this.#windowFor(head, question);
    if (!window) return { progress: 0 };
    const history = await window.catchUp(head).catch((error: unknown) => {
      // If another question replaced the window, this one is answered from the new window when it is repeated.
      if (!window.read?.signal.aborted) throw error;
    });
    if (!history) return { progress: window.read?.progress ?? 0 };
    return { answer: runQuery(history, topic, question) };
  }

  /** Returns undefined while someone else waits for another period of the past. */
  #windowFor({ logId, nowMs }: Head, question: QueryParameters<"frame">): HistoryWindow | undefined {
    const fromMs = requestedFromMs(question, nowMs);
    const toMs = Math.min(question.to ?? nowMs, nowMs);
    const covers = (window: HistoryWindow) => window.logId === logId && window.covers(fromMs, toMs);

    // A period that is over may fit in a window of its own, even though the live window had no room for it.
    const isDroppedFromLive = toMs < nowMs && this.#live?.hasDropped(fromMs);
    if (!isDroppedFromLive) {
      if (this.#live && covers(this.#live)) return this.#live;
      const isRecent = toMs > nowMs - DEFAULT_SPAN_SECONDS * 1000;
      if (isRecent) {
        this.#live?.read?.cancel();
        this.#live = new HistoryWindow(this.#source, logId, fromMs);
        return this.#live;
      }
    }

    const past = this.#past;
    // Reading up to the same end again would only drop the same start again.
    if (past && covers(past) && (!past.hasDropped(fromMs) || past.endsAt(toMs))) return past;
    if (past?.read?.isWanted) return undefined;
    past?.read?.cancel();
    this.#past = new HistoryWindow(this.#source, logId, fromMs, toMs);
    return this.#past;
  }
}
