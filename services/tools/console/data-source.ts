// Where answers come from: the api, or the history in a post-mortem file.
import { createContext } from "preact";
import type { QueryParameters, QueryResult, Topic } from "../../../shared/console/contract.ts";
import { type MatchQuestion, matchesIn } from "../../../shared/console/matches.ts";
import { type HistoryTopic, type PostMortem, runQuery } from "../../../shared/console/query.ts";
import type { MatchPage } from "../../../shared/domain/match-view.ts";
import { escapeControlsInLines } from "../../../shared/support/quote.ts";

const ANSWER_WITHIN_MS = 35_000;

/** The api lists matches itself, from all of retention. Every other topic is a query of the history. */
export type PageTopic = Topic | "matches";
export type Question<T extends PageTopic> = T extends Topic ? QueryParameters<T> : MatchQuestion;
export type Answer<T extends PageTopic> = T extends Topic ? QueryResult<T> : MatchPage;
type Reply<T extends PageTopic> = { answer: Answer<T> } | { progress: number };

export interface DataSource {
  postMortem?: PostMortem;
  ask<T extends PageTopic>(topic: T, question: Question<T>): Promise<Reply<T>>;
}

export class QueryError extends Error {
  /** The same question may succeed later. */
  readonly retryable: boolean;

  constructor(message: string, retryable: boolean) {
    super(message);
    this.retryable = retryable;
  }
}

/** Spells out characters that would hide or reorder text. A match's label keys are left to its view. */
const parseEscaped = <Value>(json: string): Value =>
  JSON.parse(json, (_key, value) => (typeof value === "string" ? escapeControlsInLines(value) : value));

function answerFromFile({ history }: PostMortem, topic: PageTopic, question: Question<PageTopic>): Answer<PageTopic> {
  if (topic === "what-if") {
    throw new QueryError("A what-if needs the archive: run matchyard replay FILE --set KEY=VALUE.", false);
  }
  if (topic === "matches") return matchesIn(history, question as MatchQuestion);
  const asked = question as QueryParameters<HistoryTopic>;
  return runQuery<HistoryTopic>(history, topic, { ...asked, from: asked.from ?? history.startMs });
}

export const fileSource = (postMortem: PostMortem): DataSource => ({
  postMortem,
  ask: async (topic, question) => parseEscaped(JSON.stringify({ answer: answerFromFile(postMortem, topic, question) })),
});

/** Returns undefined for a body that is not the api's, such as a proxy's own page. */
function bodyOf<T extends PageTopic>(text: string): Reply<T> | { message: string } | undefined {
  try {
    const body = parseEscaped<Reply<T> | MatchPage | { message: string }>(text);
    if ("items" in body) return { answer: body as Answer<T> };
    return "answer" in body || "progress" in body || typeof body.message === "string" ? body : undefined;
  } catch {
    return undefined;
  }
}

export const apiSource = (
  token: string,
  { onAccepted, onRefused }: { onAccepted(): void; onRefused(): void },
): DataSource => ({
  async ask<T extends PageTopic>(topic: T, question: Question<T>) {
    const parameters = Object.entries(question).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, `${value}`]],
    );
    // A header can carry only printable ASCII, and the api accepts no other token.
    if (!/^[ -~]+$/.test(token)) onRefused();
    // The page is at the api's root, to which a proxy may have added a prefix.
    const root = location.origin + location.pathname.replace(/\/?$/, "/");
    const path = topic === "matches" ? "v1/matches" : `v1/console/${topic}`;
    let status: number;
    let text: string;
    try {
      const response = await fetch(`${root}${path}?${new URLSearchParams(parameters)}`, {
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
    const isStaleCursor = topic === "matches" && body !== undefined && (status === 409 || status === 410);
    throw new QueryError(message, status !== 400 && !isStaleCursor);
  },
});

export const DataSourceContext = createContext<DataSource>({
  ask: () => Promise.reject(new QueryError("signed out", false)),
});
