// Where answers come from: the api, or the history in a post-mortem file.
import { createContext } from "preact";
import type { QueryParameters, Reply, Topic } from "../../../shared/console/contract.ts";
import { type HistoryTopic, type PostMortem, runQuery } from "../../../shared/console/query.ts";
import { escapeControlsInLines } from "../../../shared/support/quote.ts";

const ANSWER_WITHIN_MS = 35_000;

export interface DataSource {
  postMortem?: PostMortem;
  ask<T extends Topic>(topic: T, question: QueryParameters<T>): Promise<Reply<T>>;
}

export class QueryError extends Error {
  /** The same question may succeed later. */
  readonly retryable: boolean;

  constructor(message: string, retryable: boolean) {
    super(message);
    this.retryable = retryable;
  }
}

/** Spells out characters that would hide or reorder text. Values are enough: no answer has users' text as a key. */
const parseEscaped = <Value>(json: string): Value =>
  JSON.parse(json, (_key, value) => (typeof value === "string" ? escapeControlsInLines(value) : value));

export const fileSource = (postMortem: PostMortem): DataSource => ({
  postMortem,
  async ask(topic, question) {
    if (topic === "what-if") {
      throw new QueryError("A what-if needs the archive: run matchyard replay FILE --set KEY=VALUE.", false);
    }
    const history = postMortem.history;
    const fromStart = { ...question, from: question.from ?? history.startMs };
    return parseEscaped(JSON.stringify({ answer: runQuery<HistoryTopic>(history, topic, fromStart) }));
  },
});

/** Returns undefined for a body that is not the api's, such as a proxy's own page. */
function bodyOf<T extends Topic>(text: string): Reply<T> | { message: string } | undefined {
  try {
    const body = parseEscaped<Reply<T> | { message: string }>(text);
    return "answer" in body || "progress" in body || typeof body.message === "string" ? body : undefined;
  } catch {
    return undefined;
  }
}

export const apiSource = (
  token: string,
  { onAccepted, onRefused }: { onAccepted(): void; onRefused(): void },
): DataSource => ({
  async ask<T extends Topic>(topic: T, question: QueryParameters<T>) {
    const parameters = Object.entries(question).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, `${value}`]],
    );
    // A header can carry only printable ASCII, and the api accepts no other token.
    if (!/^[ -~]+$/.test(token)) onRefused();
    // The page is at the api's root, to which a proxy may have added a prefix.
    const root = location.origin + location.pathname.replace(/\/?$/, "/");
    let status: number;
    let text: string;
    try {
      const response = await fetch(`${root}v1/console/${topic}?${new URLSearchParams(parameters)}`, {
        headers: { authorization: `Bearer ${token}` },
        signal: AbortSignal.timeout(ANSWER_WITHIN_MS),
      });
      status = response.status;
      text = await response.text();
    } catch {
      throw new QueryError("the api does not answer", true);
    }
    const body = bodyOf<T>(text);
    if (status === 200 && body && !("message" in body)) {
      onAccepted();
      return body;
    }
    if (status === 401) onRefused();
    const message = body && "message" in body ? body.message : `an answer with status ${status} was not the api's`;
    // Only a question that is wrong stays wrong. A proxy may give any other status while the api is away.
    throw new QueryError(message, status !== 400);
  },
});

export const DataSourceContext = createContext<DataSource>({
  ask: () => Promise.reject(new QueryError("signed out", false)),
});
