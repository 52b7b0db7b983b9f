import { expect, test } from "vitest";
import { majorityHeardAgoMs } from "./jetstream.ts";

const heard = (seconds) => ({ active: seconds * 1e9, current: seconds < 2 });
const NEVER = { active: 0, current: false };
const led = (...replicas) => ({ config: { num_replicas: replicas.length + 1 }, cluster: { leader: "n1", replicas } });

test.each([
  ["a lone server", { config: { num_replicas: 1 } }, 0],
  ["one copy in a cluster", led(), 0],
  ["no leader", { config: { num_replicas: 3 }, cluster: { replicas: [heard(1), heard(1)] } }, Infinity],
  ["one follower of two dead", led(heard(60), heard(1)), 1_000],
  ["a follower heard this instant", led(NEVER, heard(0)), 0],
  ["a leader that is cut off", led(heard(8), heard(7)), 7_000],
  ["a follower that was never heard", led(NEVER, heard(7)), 7_000],
  ["a leader with one follower of four", led(heard(10), heard(1), heard(9), NEVER), 9_000],
])("%s", (_name, info, agoMs) => {
  expect(majorityHeardAgoMs(info)).toBe(agoMs);
});
