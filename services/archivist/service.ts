import { isShadow } from "../../shared/domain/shadow.ts";
import { ClusterMetrics } from "../../shared/metrics/cluster.ts";
import type { StartService } from "../../shared/service/service.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { Archivist } from "./archivist.ts";

const SHORTEST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 5_000;

export const start: StartService = async (context) => {
  const { settings, logger, clock, failing } = context;
  const retentionMs = settings["archivist.retentionSeconds"] * 1000;
  // The log is trimmed only at a snapshot, so a short retention needs them more often.
  const snapshotMs = Math.min(settings["archivist.snapshotSeconds"] * 1000, retentionMs / 2);
  const snapshotRecords = settings["archivist.snapshotRecords"];
  const archivist = new Archivist(context, { retentionMs, snapshotMs, snapshotRecords });
  const pauseMs = Math.min(Math.max(snapshotMs / 2, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
  const stopping = new AbortController();
  const { signal } = stopping;

  const attempts = failing.attemptsAt("archiving");
  const run = async () => {
    for (let complaint = ""; !signal.aborted; await sleep(clock, pauseMs, signal)) {
      try {
        await attempts.watch(archivist.pass(signal));
        complaint = "";
      } catch (error) {
        const cause = messageOf(error);
        if (cause !== complaint && !signal.aborted) logger.warn({ cause }, "cannot archive; retrying");
        complaint = cause;
      }
    }
  };
  const running = run();
  // Served here because there is one archivist, and it folds the log anyway.
  const metrics = new ClusterMetrics(context.reader);

  return {
    obstacle: attempts.complaint,
    // Agones serves series of the same names, and a sum over both would count each server twice.
    metrics: async () => (isShadow(context.reader.state) ? "" : metrics.text()),
    async stop() {
      metrics.stop();
      stopping.abort();
      await running;
    },
  };
};
