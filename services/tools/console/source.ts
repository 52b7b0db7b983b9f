// Where answers come from: the api, or the chronicle in a post-mortem file.
import { createContext } from "preact";
import { answer, type HistoryTopic, type PostMortem } from "../../../shared/console/answer.ts";
import type { QueryParameters, Reply, Topic } from "../../../shared/console/contract.ts";
import { escapeControlsInLines } from "../../../shared/support/terminal.ts";

const ANSWER_WITHIN_MS = 35_000;

export interface Source {
  postMortem?: PostMortem;
  ask<T extends Topic>(topic: T, question: QueryParameters<T>): Promise<Reply<T>>;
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
  JSON.parse(json, (_key, value) => (typeof value === "string" ? escapeControlsInLines(value) : value));

export const fileSource = (postMortem: PostMortem): Source => ({
  postMortem,
  async ask(topic, question) {
    if (topic === "what-if") {
      throw new Trouble("A what-if needs the archive: run matchyard replay FILE --set KEY=VALUE.", false);
    }
    const { chronicle } = postMortem;
    const whole = { ...question, from: question.from ?? chronicle.startMs };
    return readable(JSON.stringify({ answer: answer<HistoryTopic>(chronicle, topic, whole) }));
  },
});

/** Nothing for a body that is not the api's, such as a proxy's own page. */
function bodyOf<T extends Topic>(text: string): Reply<T> | { message: string } | undefined {
  try {
    const body = readable<Reply<T> | { message: string }>(text);
    return "answer" in body || "progress" in body || typeof body.message === "string" ? body : undefined;
  } catch {
    return undefined;
  }
}

export const apiSource = (
  token: string,
  { onAccepted, onRefused }: { onAccepted(): void; onRefused(): void },
): Source => ({
  async ask<T extends Topic>(topic: T, question: QueryParameters<T>) {
    const given = Object.entries(question).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, `${value}`]],
    );
    // A header cannot carry anything else, and the api accepts no such token.
    if (!/^[ -~]+$/.test(token)) onRefused();
    // The page is at the api's root, to which a proxy may have added a prefix.
    const root = location.origin + location.pathname.replace(/\/?$/, "/");
    let status: number;
    let text: string;
    try {
      const response = await fetch(`${root}v1/console/${topic}?${new URLSearchParams(given)}`, {
        headers: { authorization: `Bearer ${token}` },
        signal: AbortSignal.timeout(ANSWER_WITHIN_MS),
      });
      [status, text] = [response.status, await response.text()];
    } catch {
      throw new Trouble("the api does not answer", true);
    }
    const body = bodyOf<T>(text);
    if (status === 200 && body && !("message" in body)) {
      onAccepted();
      return body;
    }
    if (status === 401) onRefused();
    const message = body && "message" in body ? body.message : `an answer with status ${status} was not the api's`;
    // Only a question that is wrong stays wrong. A proxy may give any other status while the api is away.
    throw new Trouble(message, status !== 400);
  },
});

export const SourceContext = createContext<Source>({ ask: () => Promise.reject(new Trouble("signed out", false)) });
