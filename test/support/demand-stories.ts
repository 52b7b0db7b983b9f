// Shortages under the real rules, for the tests of what reads their history.
import { buffer, ScaledFleet } from "./scaled-fleet.ts";

/** Its only server got a match at 1 s, and it cannot grow. */
export function fullFleet(manifest = {}) {
  const game = new ScaledFleet(buffer(1, 0, 1), manifest);
  game.wait(1).request();
  return game.check();
}

/** One request without a key is refused each second. */
export function refuseFor(game, seconds) {
  for (let second = 0; second < seconds; second++) {
    game.wait(1).request();
    game.report();
  }
  return game;
}

/** From 100 s, a request waits for 90 s and is served. From 601 s to 720 s, 120 are refused. It ends at 900 s. */
export function twoShortages() {
  const game = fullFleet().wait(99);
  const call = game.request({ waitSeconds: 200 });
  game.report().wait(90).finish(game.servers()[0]).check().converge();
  call.attempt();
  return refuseFor(game.report().wait(410), 120).wait(180);
}

/** The recording of a log that was at format level 1 for its first records. */
export function atLevelOne(recording, records = Infinity) {
  for (const record of recording.records.slice(0, records)) record.format = 1;
  return recording;
}
