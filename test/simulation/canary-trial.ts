// One canary, from its start to its verdict, on the real share, counts and sequential test. Only the matches are made
// up, and both revisions always have a Ready server.
import { binarySearch } from "../../services/allocator/rules/node-candidates.ts";
import { otherSideOf } from "../../services/allocator/rules/revision-share.ts";
import { assessCanary, DEFAULT_CANARY_POLICY } from "../../shared/domain/canary-odds.ts";
import { countCanaryStart } from "../../shared/domain/evolve/canary-counts.ts";
import { countMatchEnd } from "../../shared/domain/evolve/owner-totals.ts";
import { Random } from "../../shared/support/random.ts";
import { FLEET, GameFleet } from "../support/game-fleet.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 3_600_000;
/** A canary that has started this many matches without a verdict is given up. */
export const MOST_MATCHES = 1_000;

/** Matches come at random times, and their lengths are spread evenly between the two limits. */
export const TRAFFIC = {
  short: { perHour: 600, minutes: [1, 5] },
  longAndFew: { perHour: 20, minutes: [10, 60] },
  longAndMany: { perHour: 1_000, minutes: [10, 60] },
};

// A build says how long after its start a match is lost, if it is.
export const losesAtOnce = () => 1_000;
export const loses = (share) => (lengthMs, draw) => (draw() < share ? draw() * lengthMs : undefined);
export const losesAfter = (minutes) => (lengthMs, draw) =>
  loses(0.01)(lengthMs, draw) ?? (lengthMs > minutes * MINUTE_MS ? minutes * MINUTE_MS : undefined);

function runTrial(game, { traffic, stable = loses(0.01), canary }, random) {
  const { state } = game.world;
  const [stableServer] = game.ready("1");
  const [canaryServer] = game.ready("2");
  const canarySide = otherSideOf(state, stableServer).set;
  const draw = () => random.below(2 ** 32) / 2 ** 32;
  const [shortest, longest] = traffic.minutes;
  /** The next to end is last. */
  const running = [];
  let startMs = game.world.now;

  function startMatch() {
    const isOnCanary = otherSideOf(state, stableServer).isDue(random);
    const { key, owner } = isOnCanary ? canaryServer : stableServer;
    const server = { key, owner, stateSinceMs: startMs };
    const lengthMs = (shortest + draw() * (longest - shortest)) * MINUTE_MS;
    const lostAfterMs = (isOnCanary ? canary : stable)(lengthMs, draw);
    const match = { server, isLost: lostAfterMs !== undefined, endMs: startMs + (lostAfterMs ?? lengthMs) };
    running.splice(
      binarySearch(running, ({ endMs }) => endMs < match.endMs),
      0,
      match,
    );
    countCanaryStart(state, server);
    const nowMs = startMs;
    startMs -= (Math.log(1 - draw()) * HOUR_MS) / traffic.perHour;
    return nowMs;
  }

  function endMatch() {
    const { server, isLost, endMs } = running.pop();
    const ending = isLost ? { outcome: "CutShort", causedByBuild: true } : { outcome: "Finished" };
    countMatchEnd(state, server, { ...ending, startedMs: server.stateSinceMs });
    return endMs;
  }

  for (;;) {
    const nowMs = running.at(-1)?.endMs <= startMs ? endMatch() : startMatch();
    const counts = game.fleet.rollout.canary;
    const { is } = assessCanary(counts, DEFAULT_CANARY_POLICY, nowMs);
    const { started, lost } = counts.canary;
    if (is !== "worse" && is !== "same" && started < MOST_MATCHES) continue;
    const stillToLose = running.filter(({ server, isLost }) => isLost && server.owner.key === canarySide.key);
    const minutes = (nowMs - game.world.now) / MINUTE_MS;
    const share = started / (started + counts.stable.started);
    return { is, started, lost, lostInAll: lost + stillToLose.length, minutes, share };
  }
}

/** The median and the 95th percentile of each measure. */
function summarize(trials, runs) {
  const percentiles = (measure) => {
    const sorted = trials.map((trial) => trial[measure]).sort((a, b) => a - b);
    const at = (share) => sorted[Math.ceil(share * sorted.length) - 1];
    return { median: at(0.5), p95: at(0.95) };
  };
  const measures = ["started", "lost", "lostInAll", "minutes", "share"];
  return {
    percent: (100 * trials.length) / runs,
    ...Object.fromEntries(measures.map((measure) => [measure, percentiles(measure)])),
  };
}

/** Runs a scenario on the seeds from 1 to `runs`, and sums up the runs of each verdict. */
export function measureCanary(scenario, runs) {
  const annotations = { "matchyard.dev/canary": `${scenario.percent ?? 25}%` };
  const game = new GameFleet({ annotations }).wait(1).apply({ build: "2" }).converge();
  const atStart = game.fleet;
  const trials = Array.from({ length: runs }, (_, index) => {
    game.world.state.put(FLEET, atStart);
    return runTrial(game, scenario, new Random(String(index + 1)));
  });
  const endingIn = (verdict) => trials.filter(({ is }) => is === verdict);
  return { rolledBack: summarize(endingIn("worse"), runs), promoted: summarize(endingIn("same"), runs) };
}
