// Where answers come from: the api, or the chronicle in a post-mortem file.
import { createContext } from "preact";
import { answer, type ChronicleTopic, type PostMortem } from "../../shared/console/answer.ts";
import type { Question, Reply, Topic } from "../../shared/console/contract.ts";
import { harmlessLines } from "../../shared/support/terminal.ts";

const ANSWER_WITHIN_MS = 35_000;

export interface Source {
  postMortem?: PostMortem;
  ask<T extends Topic>(topic: T, question: Question<T>): Promise<Reply<T>>;
}

export class Trouble extends Error {
  /** The same question may succeed later. */
  readonly passing: boolean;

  constructor(message: string, passing: boolean) {
    super(message);
    this.passing = passing;
  }
}

/** Spells out the characters that would hide or reorder text. Answers have no map with users' keys. */
const readable = <Value>(json: string): Value =>
  JSON.parse(json, (_key, value) => (typeof value === "string" ? harmlessLines(value) : value));

export const fileSource = (postMortem: PostMortem): Source => ({
  postMortem,
  async ask(topic, question) {
    if (topic === "what-if") {
      throw new Trouble("A what-if needs the archive: run matchyard replay FILE --set KEY=VALUE.", false);
    }
    const { chronicle } = postMortem;
    const whole = { ...question, from: question.from ?? chronicle.startMs };
    return readable(JSON.stringify({ answer: answer<ChronicleTopic>(chronicle, topic, whole) }));
  },
});

export const apiSource = (token: string, onRefused: () => void): Source => ({
  async ask(topic, question) {
    const given = Object.entries(question).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, `${value}`]],
    );
    // A header cannot carry anything else, and the api accepts no such token.
    if (!/^[ -~]+$/.test(token)) onRefused();
    let status: number;
    let body: string;
    try {
      // Relative, so that it works behind a proxy that adds a prefix.
      const response = await fetch(`v1/console/${topic}?${new URLSearchParams(given)}`, {
        headers: { authorization: `Bearer ${token}` },
        signal: AbortSignal.timeout(ANSWER_WITHIN_MS),
      });
      [status, body] = [response.status, await response.text()];
    } catch {
      throw new Trouble("the api does not answer", true);
    }
    if (status === 200) return readable(body);
    if (status === 401) onRefused();
    const { message } = body.startsWith("{") ? readable<{ message?: string }>(body) : {};
    throw new Trouble(message ?? `the api answered with status ${status}`, status === 429 || status > 500);
  },
});

export const SourceContext = createContext<Source>({ ask: () => Promise.reject(new Trouble("signed out", false)) });
