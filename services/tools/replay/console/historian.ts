import { answer } from "../../../../shared/console/answer.ts";
import type { Query, QueryParameters, Reply, Topic } from "../../../../shared/console/contract.ts";
import { DEFAULT_SPAN_SECONDS, wantedFromMs } from "../../../../shared/console/history.ts";
import { askHead } from "../../../../shared/log/history.ts";
import type { Head } from "../../../../shared/log/log.ts";
import { Reading, type Source } from "./reading.ts";
import { WhatIfs } from "./what-ifs.ts";

/** Answers the console from at most two readings: one that follows the log, and one of a period long past. */
export class Historian {
  readonly #source: Source;
  readonly #whatIfs: WhatIfs;
  #live: Reading | undefined;
  #past: Reading | undefined;

  constructor(source: Source) {
    this.#source = source;
    this.#whatIfs = new WhatIfs(source);
  }

  async ask({ topic, question }: Query): Promise<Reply<Topic>> {
    const head = await askHead(this.#source.log);
    if (topic === "what-if") return this.#whatIfs.ask(head, question);
    const reading = this.#readingFor(head, question);
    const chronicle = await reading?.upTo(head).catch((error: unknown) => {
      // Another question replaced the reading. This one is answered from the new one when it is repeated.
      if (!reading.job?.signal.aborted) throw error;
    });
    return chronicle ? { answer: answer(chronicle, topic, question) } : { progress: reading?.job?.progress ?? 0 };
  }

  /** Nothing, while someone else waits for another period of the past. */
  #readingFor({ logId, nowMs }: Head, question: QueryParameters<"frame">): Reading | undefined {
    const fromMs = wantedFromMs(question, nowMs);
    const toMs = Math.min(question.to ?? nowMs, nowMs);
    const holds = (reading: Reading | undefined) => reading?.logId === logId && reading.covers(fromMs, toMs);
    const isOver = toMs < nowMs;
    const isDropped = isOver && this.#live?.dropped(fromMs);
    if (holds(this.#live) && !isDropped) return this.#live;
    if (toMs > nowMs - DEFAULT_SPAN_SECONDS * 1000 && !isDropped) {
      this.#live?.job?.cancel();
      this.#live = new Reading(this.#source, logId, fromMs);
      return this.#live;
    }
    if (holds(this.#past) && (!this.#past?.dropped(fromMs) || this.#past.endsAt(toMs))) return this.#past;
    if (this.#past?.job?.isWanted) return undefined;
    this.#past?.job?.cancel();
    this.#past = new Reading(this.#source, logId, fromMs, toMs);
    return this.#past;
  }
}
