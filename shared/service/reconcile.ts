// The control loop: changes in the log put keys on a work queue, and the work for each key acts on the current state.
import { setMaxListeners } from "node:events";
import type { EntityKey } from "../domain/keys.ts";
import type { Controller, WakeAtMs } from "../domain/rule.ts";
import { changesOf } from "../log/fold.ts";
import { commitIfNeeded } from "./commits.ts";
import type { RunningService, ServiceContext } from "./service.ts";
import { Standby } from "./standby.ts";
import { WorkQueue, type WorkQueueOptions } from "./work-queue.ts";

type ControllerContext = Pick<ServiceContext, "reader" | "writer" | "clock" | "logger"> &
  Pick<WorkQueueOptions, "failing">;

export type Reconciler = Pick<Controller, "subjects" | "affectedBy"> &
  Pick<WorkQueueOptions, "name" | "concurrency" | "work">;

export interface RunningReconciler extends RunningService {
  queue: WorkQueue;
}

/** Keeps something in step with the state. `work` runs only while the reader is current, so never for history. */
export function reconcile(context: Omit<ControllerContext, "writer">, reconciler: Reconciler): RunningReconciler {
  const { reader, clock, logger, failing } = context;
  const { name, concurrency } = reconciler;
  const work = (key: EntityKey) => (reader.current ? reconciler.work(key) : undefined);
  const queue = new WorkQueue({ clock, logger, failing, name, concurrency, work });
  const markAll = () => {
    if (!reader.current) return;
    for (const key of reconciler.subjects(reader.state)) queue.mark(key);
  };
  const subscriptions = [
    reader.onCurrent.add(markAll),
    reader.onRecord.add((record) => {
      if (!reader.current) return;
      for (const change of changesOf(record)) {
        for (const key of reconciler.affectedBy(reader.state, change)) queue.mark(key);
      }
    }),
  ];
  markAll();
  return {
    queue,
    stop() {
      for (const unsubscribe of subscriptions) unsubscribe();
      return queue.stop();
    },
  };
}

const MAX_CONCURRENT_DECISIONS = 500;

/** Without `nats`, as in the simulator, no replica stands by. */
type ReplicaContext = ControllerContext & Partial<Pick<ServiceContext, "nats">>;

function runController(context: ReplicaContext, controller: Controller, signal: AbortSignal): RunningService {
  const { nats, clock, writer } = context;
  const { rule, subjects, affectedBy } = controller;
  const { name } = rule;
  const standby =
    nats &&
    new Standby({
      nats,
      clock,
      name,
      lagMs: () => (writer.notReadyReason || queue.isStalled ? undefined : queue.lagMs),
      release: (key) => queue.mark(key),
    });
  const { queue, stop }: RunningReconciler = reconcile(context, {
    name,
    subjects,
    affectedBy: (state, change) => [...affectedBy(state, change)].filter((key) => !standby?.holds(key)),
    async work(key): Promise<WakeAtMs> {
      const options = { catchUp: false, isBackground: true, signal };
      const { changes, result } = await commitIfNeeded(context, rule, key, options);
      // After a commit, the rule may have a next step to take.
      if (changes.length > 0 && !standby?.holds(key)) queue.mark(key);
      return result;
    },
    concurrency: MAX_CONCURRENT_DECISIONS,
  });
  return {
    stop() {
      standby?.stop();
      return stop();
    },
  };
}

/** Runs each controller's rule for its subjects, and commits what it decides. */
export function runControllers(context: ReplicaContext, controllers: readonly Controller[]): RunningService {
  const stopping = new AbortController();
  // Each waiting call adds a listener.
  setMaxListeners(0, stopping.signal);
  const running = controllers.map((controller) => runController(context, controller, stopping.signal));
  return {
    async stop() {
      const stopped = running.map((reconciling) => reconciling.stop());
      stopping.abort();
      await Promise.all(stopped);
    },
  };
}
