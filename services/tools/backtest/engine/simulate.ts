// Plays a demand against one candidate, with the product's own rules on a virtual clock. Decisions take no time.
import { applyManifests } from "../../../../shared/domain/apply.ts";
import { MAX_WAITING_REQUESTS } from "../../../../shared/domain/demand.ts";
import { ServerCounts, serverCountsOf } from "../../../../shared/domain/fleet-status.ts";
import { followsDemand } from "../../../../shared/domain/scaling/evaluate.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { fleetController } from "../../../fleet/rules/fleet.ts";
import { setController } from "../../../fleet/rules/set.ts";
import type { Candidate } from "../candidates.ts";
import { DAY_MS, periodOf, type Requests, type StartTimes } from "../demand/demand.ts";
import type { Outcome } from "../results.ts";
import { Allocator } from "./allocator.ts";
import { AutoscalerLoop, ControllerLoop } from "./controllers.ts";
import { Games } from "./games.ts";
import { Tally } from "./tally.ts";
import { type Actor, NEVER, VirtualLog } from "./virtual-log.ts";

export interface Scenario {
  requests: Requests;
  startTimes: StartTimes;
  warmUpMs: number;
}

/** After the last request, waiters get this long to be served. */
const DRAIN_MS = DAY_MS;
/** A long list makes every report slow, which is of no use to a policy that does not read it. */
const MAX_UNREAD_WAITERS = 20;
const NO_SERVERS = new ServerCounts();

/** The result must be asked about times in ascending order. */
function startTimeReader({ fromMs, takesMs }: StartTimes): (createdMs: number) => number {
  let index = 0;
  return (createdMs) => {
    while ((fromMs[index + 1] ?? NEVER) <= createdMs) index += 1;
    // The fold takes a server that is Ready as soon as it is made for an adopted one.
    return Math.max(1, takesMs[index] ?? 0);
  };
}

function countsIn(state: StateView): Readonly<ServerCounts> {
  const { value: set } = state.all("gss").next();
  return set ? serverCountsOf(state, set) : NO_SERVERS;
}

/** Runs all that is due now, and returns when something is next due. An earlier actor always goes first. */
function settle(actors: readonly Actor[], now: number): number {
  for (;;) {
    const due = actors.find(({ dueMs }) => dueMs <= now);
    if (!due) return actors.reduce((nextMs, { dueMs }) => Math.min(nextMs, dueMs), NEVER);
    due.act();
  }
}

/** `onProgress` is told now and then how many requests have come. */
export function simulate(candidate: Candidate, scenario: Scenario, onProgress?: (arrived: number) => void): Outcome {
  const { timesMs, lengthsMs } = scenario.requests;
  const { firstMs, lastMs } = periodOf(scenario.requests);
  const stopMs = lastMs + DRAIN_MS;
  const tally = new Tally({ firstMs, countFromMs: firstMs + scenario.warmUpMs, lastMs }, timesMs);
  const startMsAt = startTimeReader(scenario.startTimes);

  // The fleet is made just in time for its first servers to be Ready at the first request.
  const log = new VirtualLog(firstMs - startMsAt(firstMs));
  const { state } = log;
  log.run(applyManifests, [candidate.fleet, candidate.autoscaler]);
  const [fleet] = state.all("fleet");
  const [autoscaler] = state.all("fas");
  if (!fleet || !autoscaler) throw new Error(`the candidate ${candidate.name} was not applied`);

  const games = new Games(log, candidate, () => {
    tally.created(log.now);
    return startMsAt(log.now);
  });
  const allocator = new Allocator(log, fleet, {
    timesMs,
    waitUntilMs: stopMs,
    maxListed: followsDemand(autoscaler) ? MAX_WAITING_REQUESTS : MAX_UNREAD_WAITERS,
    onMissed: (request) => tally.missed(request, log.now),
    onServed(request, server) {
      tally.served(request, log.now);
      games.play(server, lengthsMs[request] ?? 0);
    },
  });
  const scaling = new AutoscalerLoop(log, autoscaler);
  const controllers = [fleetController, setController].map((controller) => new ControllerLoop(log, controller));
  // So a server that is Ready at the very moment of a request is in time for it.
  const actors = [games, allocator, scaling, ...controllers];

  while (log.now < stopMs) {
    const nextMs = Math.min(settle(actors, log.now), stopMs);
    tally.held(countsIn(state), log.now, nextMs);
    onProgress?.(allocator.arrived);
    if (allocator.served === timesMs.length) break;
    log.now = nextMs;
  }
  const { result, series } = tally.finish(candidate.name, log.now);
  return { result: { ...result, ...(scaling.firstFailure && { warning: scaling.firstFailure }) }, series };
}
