import type { Chronicle } from "./chronicle.ts";
import type { Answer, Question, Topic } from "./contract.ts";
import { detail } from "./detail.ts";
import { frame } from "./frame.ts";
import { overview } from "./overview.ts";
import { search } from "./search.ts";
import { timeline } from "./timeline.ts";

/** A what-if needs the records themselves. */
export type ChronicleTopic = Exclude<Topic, "what-if">;

const ANSWERERS: { [T in ChronicleTopic]: (chronicle: Chronicle, question: Question<T>) => Answer<T> } = {
  frame,
  overview,
  timeline,
  search,
  detail,
};

/** Runs beside the api for a live console, and in the browser for a post-mortem file. */
export const answer = <T extends ChronicleTopic>(chronicle: Chronicle, topic: T, question: Question<T>): Answer<T> =>
  ANSWERERS[topic](chronicle, question);

/** What a post-mortem file holds. */
export interface PostMortem {
  title: string;
  redacted: boolean;
  chronicle: Chronicle;
}
