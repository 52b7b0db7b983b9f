import { expect, test } from "vitest";
import { evolve } from "../../../shared/domain/evolve/evolve.ts";
import { State } from "../../../shared/domain/state.ts";
import { HORIZON_LAG_MS, horizonForKeys, withCheckpoint } from "./horizon.ts";

test.each([
  [1_000, HORIZON_LAG_MS],
  [3_600_000, 3_600_000],
])("a key that expires at %i ms leaves at %i ms, by one move of the horizon", (expiresMs, leavesMs) => {
  const state = new State("log");
  state.put("key/default/a", { key: "key/default/a", position: 5, request: "", expiresMs, forwardedTo: "b" });
  state.position = 9;
  let checkpoints = [];
  const moves = [];
  for (let timeMs = 0; timeMs < 7_200_000; timeMs += 5_000) {
    // The wall clock is a day ahead for four minutes, which must expire nothing.
    const jumpMs = timeMs >= 600_000 && timeMs < 840_000 ? 86_400_000 : 0;
    const now = { position: state.position, timeMs: timeMs + jumpMs, monotonicMs: timeMs };
    checkpoints = withCheckpoint(checkpoints, now);
    const position = horizonForKeys(state, checkpoints, now);
    if (position === 0) continue;
    moves.push([timeMs, position]);
    evolve(state, { type: "HorizonMoved", entity: "log/horizon", position }, { position: ++state.position, timeMs });
  }
  expect(moves).toEqual([[leavesMs, 9]]);
  expect(state.count("key")).toBe(0);
  expect(checkpoints.length).toBe(6);
});
