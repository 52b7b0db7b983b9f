import { expect, test } from "vitest";
import { RESULT_SCHEMAS } from "../../../../shared/console/contract.ts";
import { describeShare } from "../../../../shared/console/demand-text.ts";
import { runQuery } from "../../../../shared/console/query.ts";
import { atLevelOne, fullFleet, twoShortages } from "../../../../test/support/demand-stories.ts";
import { FLEET } from "../../../../test/support/game-fleet.ts";
import { recordingOf } from "../../../../test/support/rollout-stories.ts";
import { START_MS } from "../../../../test/support/world.ts";
import { explain } from "../explain/explain.ts";
import { buildHistory } from "./history-builder.ts";
import { dropBefore, estimateBytes } from "./memory-limit.ts";

const at = (seconds) => START_MS + seconds * 1_000;
/** Through JSON, as a file carries it. */
const historyOf = async (recording) => JSON.parse(JSON.stringify(await buildHistory(recording)));
const overviewOf = (history, question = {}) => RESULT_SCHEMAS.overview.parse(runQuery(history, "overview", question));

test.each([180, 650, 900])("at %i s, the console gives the same answer as explain", async (seconds) => {
  const { world } = twoShortages();
  const { demand } = await explain(recordingOf(world), { subject: FLEET, untilMs: at(seconds) });
  const history = await historyOf(recordingOf(world));
  expect(demand.missed).toBeGreaterThan(0);
  expect(overviewOf(history, { at: at(seconds) }).fleets.items[0].demand).toEqual(demand);
  expect(runQuery(history, "detail", { open: FLEET, at: at(seconds) }).fleet.demand).toEqual(demand);
});

test("the overview lists shortages, the latest first, and charts every missed request", async () => {
  const history = await historyOf(recordingOf(twoShortages().world));
  const { shortages, fleets } = overviewOf(history, { at: at(650) });
  expect(shortages.items).toMatchObject([
    { name: "f", fromMs: at(601), ongoing: true },
    { name: "f", fromMs: at(100), toMs: at(190), ongoing: false },
  ]);
  expect(fleets.items[0].missedSeries.reduce((sum, [, , missed]) => sum + missed, 0)).toBe(121);
  expect(overviewOf(history, { from: at(730) }).shortages.total).toBe(0);
});

test("the history holds sums, which count towards its memory limit and are dropped with the rest", async () => {
  const history = await historyOf(recordingOf(twoShortages().world));
  const [fleet] = history.fleets;
  expect(fleet.misses).toHaveLength(2 + 120 / 5);
  expect(estimateBytes(history)).toBeGreaterThan(estimateBytes({ ...history, fleets: [{ ...fleet, misses: [] }] }));
  dropBefore(history, at(711));
  expect(fleet.misses).toHaveLength(2);
  expect(overviewOf(history).fleets.items[0].demand).toMatchObject({ requests: 10, missed: 10 });
});

test("a log at format level 1 has no counts, and says why", async () => {
  const { uncounted, fleets } = overviewOf(await historyOf(atLevelOne(recordingOf(fullFleet().world))));
  expect(uncounted).toEqual({ reason: "formatLevel" });
  expect(fleets.items[0].demand).toBeUndefined();
});

test.each([
  [0, 5, "0%"],
  [1, 3, "33.3%"],
  [1, 1_000_000, "0.0001%"],
  [999_999, 1_000_000, "99.9999%"],
  [5, 5, "100%"],
])("%i of %i is %s", (part, whole, text) => {
  expect(describeShare(part, whole)).toBe(text);
});
