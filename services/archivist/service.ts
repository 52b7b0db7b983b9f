import { isShadow } from "../../shared/domain/takeover.ts";
import type { StartService } from "../../shared/service/service.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { sameValue } from "../../shared/support/records.ts";
import { Archivist } from "./archivist.ts";
import { commitIndex } from "./commit-index.ts";
import { Indexer } from "./indexer.ts";
import { matchIndex } from "./match-index.ts";
import { ClusterMetrics } from "./metrics/cluster.ts";
import { storeMetrics } from "./metrics/store.ts";
import { safePauseMs } from "./rules/budget.ts";

const SHORTEST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 5_000;
/** A pass asks NATS about every snapshot several times, and has little to find while the log stands still. */
const LONGEST_IDLE_PAUSE_MS = 30_000;

export const start: StartService = async (context) => {
  const { settings, logger, clock, reader, failing } = context;
  const retentionMs = settings["archivist.retentionSeconds"] * 1000;
  // The log is trimmed only at a snapshot, so a short retention needs them more often.
  const snapshotMs = Math.min(settings["archivist.snapshotSeconds"] * 1000, retentionMs / 2);
  const snapshotRecords = settings["archivist.snapshotRecords"];
  const pauseMs = Math.min(Math.max(snapshotMs / 2, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
  const idlePauseMs = Math.max(pauseMs, Math.min(snapshotMs / 2, LONGEST_IDLE_PAUSE_MS));
  const stopping = new AbortController();
  const { signal } = stopping;
  const indexers = [matchIndex(context), commitIndex(context)].map((index) => new Indexer(context, index, signal));
  const archivist = new Archivist(context, { retentionMs, snapshotMs, snapshotRecords }, indexers);

  /** Ends early once the log is beyond `position`. It looks often enough that the log cannot overrun a small budget. */
  const pause = async (longestMs: number, position: number) => {
    const stepMs = Math.min(Math.max(safePauseMs(archivist.stats.budgetBytes), SHORTEST_PAUSE_MS), pauseMs);
    for (let leftMs = longestMs; leftMs > 0 && !signal.aborted; leftMs -= stepMs) {
      await sleep(clock, Math.min(stepMs, leftMs), signal);
      if (reader.state.position !== position) return;
    }
  };

  const attempts = failing.attemptsAt("archiving");
  const run = async () => {
    let loggedCause = "";
    while (!signal.aborted) {
      const { position } = reader.state;
      const { usage } = archivist.stats;
      try {
        await attempts.watch(archivist.pass(signal));
        loggedCause = "";
      } catch (error) {
        const cause = messageOf(error);
        if (cause !== loggedCause && !signal.aborted) logger.warn({ cause }, "cannot archive; retrying");
        loggedCause = cause;
      }
      // Some work takes several passes, and each of them changes what is stored.
      const isIdle = !loggedCause && sameValue(usage, archivist.stats.usage);
      await pause(isIdle ? idlePauseMs : pauseMs, position);
    }
  };
  const running = Promise.all([run(), ...indexers.map((indexer) => indexer.run(pauseMs))]);
  // The cluster's metrics are served here because there is one archivist, and it folds the log anyway.
  const metrics = new ClusterMetrics(reader);

  return {
    notReadyReason: attempts.complaint,
    async metrics() {
      // Agones serves series of the same names, and a sum over both would count each server twice.
      const cluster = isShadow(reader.state) ? "" : await metrics.text(clock.now());
      return cluster + (await storeMetrics(archivist.stats));
    },
    async stop() {
      metrics.stop();
      stopping.abort();
      await running;
    },
  };
};
