// Answers the console's queries from a history. It runs beside the api for a live console, and in the browser for a
// post-mortem file.
import type { QueryParameters, QueryResult, Topic } from "./contract.ts";
import { detail } from "./detail.ts";
import { frame } from "./frame.ts";
import type { ConsoleHistory } from "./history.ts";
import { overview } from "./overview.ts";
import { rollouts } from "./rollouts.ts";
import { search } from "./search.ts";
import { timeline } from "./timeline.ts";

/** The topics that a history can answer. A what-if needs the records themselves. */
export type HistoryTopic = Exclude<Topic, "what-if">;

type Handler<T extends HistoryTopic> = (history: ConsoleHistory, question: QueryParameters<T>) => QueryResult<T>;

const HANDLERS: { [T in HistoryTopic]: Handler<T> } = { frame, overview, timeline, rollouts, search, detail };

export const runQuery = <T extends HistoryTopic>(
  history: ConsoleHistory,
  topic: T,
  question: QueryParameters<T>,
): QueryResult<T> => HANDLERS[topic](history, question);

/** What a post-mortem file holds. */
export interface PostMortem {
  title: string;
  redacted: boolean;
  history: ConsoleHistory;
}
