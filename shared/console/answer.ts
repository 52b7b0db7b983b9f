import type { QueryParameters, QueryResult, Topic } from "./contract.ts";
import { detail } from "./detail.ts";
import { frame } from "./frame.ts";
import type { ConsoleHistory } from "./history.ts";
import { overview } from "./overview.ts";
import { search } from "./search.ts";
import { timeline } from "./timeline.ts";

/** A what-if needs the records themselves. */
export type HistoryTopic = Exclude<Topic, "what-if">;

const ANSWERERS: { [T in HistoryTopic]: (chronicle: ConsoleHistory, question: QueryParameters<T>) => QueryResult<T> } =
  {
    frame,
    overview,
    timeline,
    search,
    detail,
  };

/** Runs beside the api for a live console, and in the browser for a post-mortem file. */
export const answer = <T extends HistoryTopic>(
  chronicle: ConsoleHistory,
  topic: T,
  question: QueryParameters<T>,
): QueryResult<T> => ANSWERERS[topic](chronicle, question);

/** What a post-mortem file holds. */
export interface PostMortem {
  title: string;
  redacted: boolean;
  chronicle: ConsoleHistory;
}
