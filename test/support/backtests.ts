// Made-up demand, and back-tests of it in this thread.
import { candidatesIn } from "../../services/tools/backtest/candidates.ts";
import { constantStartTime, packRequests } from "../../services/tools/backtest/demand/demand.ts";
import { simulate } from "../../services/tools/backtest/engine/simulate.ts";
import { Random } from "../../shared/support/random.ts";
import { autoscalerManifest, readObjects } from "./manifests.ts";
import { START_MS } from "./world.ts";

/** Each request is `[seconds after START_MS, seconds that its match lasts]`. */
export function backtest(policy, requests, options = {}) {
  const { annotations = {}, fleets = [], warmUpSeconds = 0, startTimes = constantStartTime(60_000) } = options;
  const [candidate] = candidatesIn(readObjects([...fleets, autoscalerManifest(policy, { annotations })])).candidates;
  const inMs = ([start, length]) => ({ timeMs: START_MS + Math.round(start * 1000), lengthMs: length * 1000 });
  const scenario = { requests: packRequests(requests.map(inMs)), startTimes, warmUpMs: warmUpSeconds * 1000 };
  return simulate(candidate, scenario);
}

/** Requests that come by chance, at the rate that `perMinuteAt` gives for each second. Each match lasts 10 minutes. */
export function poissonDemand(seconds, perMinuteAt, seed = "demand") {
  const random = new Random(seed);
  const requests = [];
  const gapAfter = (time) => (60 / perMinuteAt(time)) * Math.log(1e9 / (random.below(1e9) + 1));
  for (let time = 0; time < seconds; time += gapAfter(time)) requests.push([time, 600]);
  return requests;
}
