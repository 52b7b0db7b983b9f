// How well the canary rule judges. `npm run simulate:canaries` prints the table of docs/design/canaries.md.
import { describe, expect, test } from "vitest";
import { loses, losesAfter, losesAtOnce, measureCanary, TRAFFIC } from "./canary-trial.ts";

const { short, longAndFew, longAndMany } = TRAFFIC;

describe("against a build that loses 1% of its matches, at a share of 25%", () => {
  test("one that loses every match is rolled back after a median of 3, and at most 5 in 95% of runs", () => {
    const { rolledBack } = measureCanary({ traffic: short, canary: losesAtOnce }, 200);
    expect(rolledBack.percent).toBe(100);
    expect(rolledBack.lost.median).toBeLessThanOrEqual(3);
    expect(rolledBack.lost.p95).toBeLessThanOrEqual(5);
  });

  test("one that loses 20% is rolled back in 99% of runs, after a median of at most 5", () => {
    const { rolledBack } = measureCanary({ traffic: short, canary: loses(0.2) }, 200);
    expect(rolledBack.percent).toBeGreaterThanOrEqual(99);
    expect(rolledBack.lost.median).toBeLessThanOrEqual(5);
  });

  test("one that is as good is rolled back in at most 1% of runs, and otherwise promoted", () => {
    const { rolledBack, promoted } = measureCanary({ traffic: short, canary: loses(0.01) }, 200);
    expect(rolledBack.percent).toBeLessThanOrEqual(1);
    expect(rolledBack.percent + promoted.percent).toBe(100);
    expect(promoted.share.median).toBeCloseTo(0.25, 2);
  });

  test("one that fails only after 50 minutes is not promoted on its short matches", () => {
    expect(measureCanary({ traffic: longAndMany, canary: losesAfter(50) }, 5).rolledBack.percent).toBe(100);
  });
});

const BUILDS = {
  "loses every match, at once": { canary: losesAtOnce },
  "loses 20%": { canary: loses(0.2) },
  "loses 1%": { canary: loses(0.01) },
};
const each = (builds, conditions) => Object.entries(builds).map(([name, build]) => [name, { ...build, ...conditions }]);
const LATE = { "fails after 50 minutes": { canary: losesAfter(50) } };
const CLOSE = {
  "loses 5%": { canary: loses(0.05) },
  "loses 20%, and so does the old": { canary: loses(0.2), stable: loses(0.2) },
  "loses 40%, and the old 20%": { canary: loses(0.4), stable: loses(0.2) },
};
const TABLES = {
  "Short matches": each({ ...BUILDS, ...CLOSE }, { traffic: short }),
  "Long matches, 20 an hour": each({ ...BUILDS, ...LATE }, { traffic: longAndFew }),
  "Long matches, 1,000 an hour": each({ ...BUILDS, ...LATE }, { traffic: longAndMany }),
  "Short matches, at a share of 10%": each(BUILDS, { traffic: short, percent: 10 }),
  "Short matches, at a share of 50%": each(BUILDS, { traffic: short, percent: 50 }),
};
const COLUMNS = ["New build", "Rolled back", "Promoted", "Lost by then", "Lost in all", "Matches", "Minutes"];

const row = (cells) => `| ${cells.join(" | ")} |`;

/** The figures after the percentages are those of the more common verdict. */
function cellsOf({ rolledBack, promoted }) {
  const { lost, lostInAll, started, minutes } = rolledBack.percent > promoted.percent ? rolledBack : promoted;
  const figures = [lost, lostInAll, started, minutes].map(
    ({ median, p95 }) => `${Math.round(median)} (${Math.round(p95)})`,
  );
  return [...[rolledBack, promoted].map(({ percent }) => `${percent.toFixed(1)}%`), ...figures];
}

const runs = Number(process.env.CANARY_RUNS);

// `npm run simulate:canaries` asks for these. They take too long for `npm test`.
test.each(runs > 0 ? Object.entries(TABLES) : [])(
  "the table: %s",
  (title, scenarios) => {
    const results = Object.fromEntries(scenarios.map(([name, scenario]) => [name, measureCanary(scenario, runs)]));
    const rows = Object.entries(results).map(([name, result]) => row([name, ...cellsOf(result)]));
    process.stdout.write(["", title, "", row(COLUMNS), row(COLUMNS.map(() => "---")), ...rows, ""].join("\n"));
    expect(results["loses every match, at once"].rolledBack.percent).toBe(100);
    expect(results["loses 20%"].rolledBack.percent).toBeGreaterThanOrEqual(99);
    expect(results["loses 1%"].rolledBack.percent).toBeLessThanOrEqual(1);
  },
  3_600_000,
);
