import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { QueryResult, Topic } from "../../../shared/console/contract.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { type Answer, DataSourceContext, type PageTopic, QueryError, type Question } from "./data-source.ts";
import { mayChange } from "./periods.ts";
import type { TimeSelection } from "./route.ts";

const REFRESH_MS = 1_000;
/** A search of all matches can be costly. The pause after one is this many times as long as it took. */
const PAUSE_PER_SEARCH = 20;
const FIRST_RETRY_MS = 1_000;
const LONGEST_RETRY_MS = 8_000;
/** An api at work reports its progress sooner than this. One that has vanished may leave a call open far longer. */
const OVERDUE_MS = 3_000;
const PROGRESS_MS = 200;

export interface QueryState<T extends PageTopic> {
  /** The last answer, which stays on show while the next is on its way. */
  answer?: Answer<T>;
  progress?: number;
  error?: QueryError;
  /** The answer is to an earlier question. */
  stale: boolean;
}

/** A query whose answer is on show and cannot be renewed. */
export type OutdatedQuery = QueryState<PageTopic>;

/** Collects the outdated queries, so that the page has one notice whichever of its parts is out of date. */
export const OutdatedQueriesContext = createContext<(change: (all: OutdatedQuery[]) => OutdatedQuery[]) => void>(
  () => {},
);

/**
 * Waits for `delayMs`, or without a delay for ever, until `wake` is called. A delay does not end while the tab is
 * hidden, and ends at once when the tab is shown again.
 */
function sleep(delayMs: number | undefined): { done: Promise<void>; wake(): void } {
  let wake = () => {};
  const woken = new Promise<void>((resolve) => {
    wake = resolve;
  });
  if (delayMs === undefined) return { done: woken, wake };
  const wakeIfVisible = () => {
    if (!document.hidden) wake();
  };
  const timer = setTimeout(wakeIfVisible, delayMs);
  document.addEventListener("visibilitychange", wakeIfVisible);
  const done = woken.then(() => {
    clearTimeout(timer);
    document.removeEventListener("visibilitychange", wakeIfVisible);
  });
  return { done, wake };
}

/**
 * Has one call under way at most, and then asks whatever the question has become, so a dragged slider queues nothing.
 * An answer that may change is asked for again and again, unless `once` is set or the tab is hidden.
 */
export function useQuery<T extends PageTopic>(topic: T, question: Question<T>, once = false): QueryState<T> {
  const source = useContext(DataSourceContext);
  const key = JSON.stringify(question);
  const [state, setState] = useState<Omit<QueryState<T>, "stale"> & { key?: string }>({});
  // The polling loop outlives a render, and finds the current question here.
  const latest = useRef({ key, question, wake: () => {} }).current;
  latest.key = key;
  latest.question = question;

  useEffect(() => {
    let stopped = false;
    let failures = 0;
    const update: typeof setState = (change) => {
      // A call may outlast its source, as when another token is tried.
      if (!stopped) setState(change);
    };

    /** Resolves with the time to wait before the same question is asked again, or undefined for never. */
    async function ask(key: string, question: Question<T>): Promise<number | undefined> {
      const overdue = setTimeout(() => {
        const error = new QueryError("the api does not answer", true);
        update((last) => (last.answer && !once && topic !== "matches" ? { error, ...last } : last));
      }, OVERDUE_MS);
      const askedMs = performance.now();
      try {
        const reply = await source.ask(topic, question);
        failures = 0;
        if ("progress" in reply) {
          update(({ error: _, ...last }) => ({ ...last, ...reply }));
          return PROGRESS_MS;
        }
        update({ ...reply, key });
        // A later page of matches shows the log as it was at the first, so it cannot change.
        if (once || source.postMortem || ("continue" in question && question.continue)) return undefined;
        if (topic === "matches") return REFRESH_MS + PAUSE_PER_SEARCH * (performance.now() - askedMs);
        return mayChange(question as TimeSelection, reply.answer as QueryResult<Topic>) ? REFRESH_MS : undefined;
      } catch (thrown) {
        const error = thrown instanceof QueryError ? thrown : new QueryError(messageOf(thrown), false);
        if (!error.retryable) {
          update({ error });
          return undefined;
        }
        update(({ progress: _, ...last }) => ({ ...last, error }));
        const backoffMs = Math.min(FIRST_RETRY_MS * 2 ** failures, LONGEST_RETRY_MS);
        failures += 1;
        return backoffMs;
      } finally {
        clearTimeout(overdue);
      }
    }

    async function poll(): Promise<void> {
      while (!stopped) {
        const askedKey = latest.key;
        const delayMs = await ask(askedKey, latest.question);
        if (stopped || askedKey !== latest.key) continue;
        const { done, wake } = sleep(delayMs);
        latest.wake = wake;
        await done;
      }
    }

    void poll();
    return () => {
      stopped = true;
      latest.wake();
    };
  }, [source, topic, once, latest]);

  // A new question does not wait for the loop's delay.
  useEffect(() => {
    if (key) latest.wake();
  }, [key, latest]);

  const setOutdated = useContext(OutdatedQueriesContext);
  const { answer, error } = state;
  useEffect(() => {
    if (!answer || !error || once) return;
    const outdated = { answer, error, stale: true };
    setOutdated((all) => [...all, outdated]);
    return () => setOutdated((all) => all.filter((other) => other !== outdated));
  }, [answer, error, once, setOutdated]);
  return { ...state, stale: state.key !== key };
}
