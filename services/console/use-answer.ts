import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Answer, Question, Topic } from "../../shared/console/contract.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { SourceContext, Trouble } from "./source.ts";

const REFRESH_MS = 1_000;
const RETRY_MS = 2_000;
const PROGRESS_MS = 200;

export interface Answered<T extends Topic> {
  /** The last one, which stays on show while the next is on its way. */
  answer?: Answer<T>;
  progress?: number;
  trouble?: Trouble;
  /** The answer is to an earlier question. */
  stale: boolean;
}

/**
 * Has one call under way at most, and then asks whatever the question has become, so a dragged slider queues nothing.
 * A period without an end is asked about again and again, unless `once` is set or the tab is hidden.
 */
export function useAnswer<T extends Topic>(topic: T, question: Question<T>, once = false): Answered<T> {
  const source = useContext(SourceContext);
  const key = JSON.stringify(question);
  const [state, setState] = useState<Omit<Answered<T>, "stale"> & { key?: string }>({});
  const wanted = useRef({ key, question, wake: () => {} }).current;
  Object.assign(wanted, { key, question });

  useEffect(() => {
    let stopped = false;
    const askOnce = async (key: string, question: Question<T>): Promise<number | undefined> => {
      try {
        const reply = await source.ask(topic, question);
        if ("progress" in reply) {
          setState(({ trouble: _, ...last }) => ({ ...last, ...reply }));
          return PROGRESS_MS;
        }
        setState({ ...reply, key });
        return once || source.postMortem || question.to !== undefined ? undefined : REFRESH_MS;
      } catch (error) {
        const trouble = error instanceof Trouble ? error : new Trouble(messageOf(error), false);
        setState(({ progress: _, ...last }) => (trouble.passing ? { ...last, trouble } : { trouble }));
        return trouble.passing ? RETRY_MS : undefined;
      }
    };
    const pause = (delayMs: number | undefined) =>
      new Promise<void>((resolve) => {
        const timer = delayMs === undefined ? undefined : setTimeout(() => document.hidden || resolve(), delayMs);
        const shown = () => delayMs === undefined || document.hidden || resolve();
        document.addEventListener("visibilitychange", shown);
        wanted.wake = () => resolve();
        cleanUp = () => {
          clearTimeout(timer);
          document.removeEventListener("visibilitychange", shown);
        };
      }).then(() => cleanUp());
    let cleanUp = () => {};
    void (async () => {
      while (!stopped) {
        const asked = wanted.key;
        const delayMs = await askOnce(asked, wanted.question);
        if (!stopped && asked === wanted.key) await pause(delayMs);
      }
    })();
    return () => {
      stopped = true;
      wanted.wake();
    };
  }, [source, topic, once, wanted]);

  useEffect(() => {
    if (key) wanted.wake();
  }, [key, wanted]);
  return { ...state, stale: state.key !== key };
}
