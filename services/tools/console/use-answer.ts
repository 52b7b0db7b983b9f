import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { QueryParameters, QueryResult, Topic } from "../../../shared/console/contract.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { mayChange } from "./periods.ts";
import { SourceContext, Trouble } from "./source.ts";

const REFRESH_MS = 1_000;
const FIRST_RETRY_MS = 1_000;
const LONGEST_RETRY_MS = 8_000;
/** An api at work reports its progress sooner than this. One that has vanished may leave a call open far longer. */
const OVERDUE_MS = 3_000;
const PROGRESS_MS = 200;

export interface Answered<T extends Topic> {
  /** The last one, which stays on show while the next is on its way. */
  answer?: QueryResult<T>;
  progress?: number;
  trouble?: Trouble;
  /** The answer is to an earlier question. */
  stale: boolean;
}

/** An answer that is on show and cannot be renewed. */
export type Outdated = Answered<Topic>;

/** Collects them, so that the page has one notice whichever of its parts is out of date. */
export const OutdatedContext = createContext<(change: (all: Outdated[]) => Outdated[]) => void>(() => {});

/**
 * Has one call under way at most, and then asks whatever the question has become, so a dragged slider queues nothing.
 * An answer that may change is asked for again and again, unless `once` is set or the tab is hidden.
 */
export function useAnswer<T extends Topic>(topic: T, question: QueryParameters<T>, once = false): Answered<T> {
  const source = useContext(SourceContext);
  const key = JSON.stringify(question);
  const [state, setState] = useState<Omit<Answered<T>, "stale"> & { key?: string }>({});
  const wanted = useRef({ key, question, wake: () => {} }).current;
  Object.assign(wanted, { key, question });

  useEffect(() => {
    let stopped = false;
    let failures = 0;
    // A call may outlast its source, as when another token is tried.
    const update: typeof setState = (change) => stopped || setState(change);
    const askOnce = async (key: string, question: QueryParameters<T>): Promise<number | undefined> => {
      const overdue = setTimeout(() => {
        const trouble = new Trouble("the api does not answer", true);
        update((last) => (last.answer && !once ? { trouble, ...last } : last));
      }, OVERDUE_MS);
      try {
        const reply = await source.ask(topic, question);
        failures = 0;
        if ("progress" in reply) {
          update(({ trouble: _, ...last }) => ({ ...last, ...reply }));
          return PROGRESS_MS;
        }
        update({ ...reply, key });
        return once || source.postMortem || !mayChange(question, reply.answer) ? undefined : REFRESH_MS;
      } catch (error) {
        const trouble = error instanceof Trouble ? error : new Trouble(messageOf(error), false);
        update(({ progress: _, ...last }) => (trouble.passing ? { ...last, trouble } : { trouble }));
        return trouble.passing ? Math.min(FIRST_RETRY_MS * 2 ** failures++, LONGEST_RETRY_MS) : undefined;
      } finally {
        clearTimeout(overdue);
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

  const report = useContext(OutdatedContext);
  const { answer, trouble } = state;
  useEffect(() => {
    if (!answer || !trouble || once) return;
    const outdated = { answer, trouble, stale: true };
    report((all) => [...all, outdated]);
    return () => report((all) => all.filter((other) => other !== outdated));
  }, [answer, trouble, once, report]);
  return { ...state, stale: state.key !== key };
}
