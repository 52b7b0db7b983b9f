// `SEEDS=FIRST-LAST` runs other seeds than the quick set, and `SEEDS=N` one.
import { expect, onTestFinished, test, vi } from "vitest";
import { FAULTS } from "./faults.ts";
import { current, previous } from "./releases.ts";
import { simulate } from "./simulation.ts";

const [first, last = first] = (process.env.SEEDS ?? "1-21").split("-").map(Number);
const PER_TEST = 50;
const batches = Array.from(
  { length: Math.ceil((last - first + 1) / PER_TEST) },
  (_, index) => first + index * PER_TEST,
);
const totals = {};

test.each(batches.map((from) => [from, Math.min(last, from + PER_TEST - 1)]))(
  "seeds %i to %i keep the promises and converge",
  async (from, to) => {
    for (let seed = from; seed <= to; seed++) {
      for (const [what, count] of Object.entries((await simulate(seed)).counts))
        totals[what] = (totals[what] ?? 0) + count;
    }
  },
  600_000,
);

test.runIf(last - first >= 20)("those seeds met every fault, and what it should lead to", () => {
  const effects = [
    "void commit",
    "lost record",
    "lost acknowledgement",
    "Allocated",
    "MigrationCleared",
    "MigrationConfirmed",
    "GameServerSetBackedOff",
    "MatchEnded",
    "GameServerSetCrashLooped",
    "CanaryPromoted on evidence",
    "CanaryRolledBack on evidence",
    "RolloutPaused",
    "RolloutResumed",
    "lull",
    "FleetScaled",
    "UnmetDemandCounted",
    "ReservationExpired",
    "jump of the stream's clock",
    "expired record",
    ...(previous ? ["upgraded service", "service rolled back", "raised level"] : []),
  ];
  if (process.env.SEEDS) console.table(totals);
  expect([...Object.keys(FAULTS), ...effects].filter((what) => !totals[what])).toEqual([]);
});

test("a seed always gives the same log", async () => {
  expect((await simulate(7)).referee.records).toEqual((await simulate(7)).referee.records);
});

test("with the expect check switched off, it finds a double allocation", async () => {
  const blind = vi.spyOn(current.State.prototype, "versionOf").mockReturnValue(null);
  onTestFinished(() => blind.mockRestore());
  const failures = [];
  for (let seed = 1; seed <= 30 && !failures.some((message) => message.includes("handed out twice")); seed++) {
    await simulate(seed).catch((error) => failures.push(error.message));
  }
  expect(failures.at(-1)).toMatch(/^seed \d+: gs\/\S+ was handed out twice/);
});
