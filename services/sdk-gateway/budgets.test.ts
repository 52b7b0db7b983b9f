import { expect, test } from "vitest";
import { foldRecord } from "../../shared/log/fold.ts";
import { DEFAULT_SETTINGS } from "../../shared/settings/settings.ts";
import { largeValues, serverWithLists } from "../../test/support/large-servers.ts";
import { STEPS_MS, steppedClock } from "../../test/support/stepped-clock.ts";
import { World } from "../../test/support/world.ts";
import { Budget, Budgets, bytesInLog } from "./budgets.ts";
import { ClaimTimer } from "./claim-timer.ts";
import { applyCall } from "./rules/apply-call.ts";

const key = "gs/default/game";

function gateway() {
  const world = new World().given(...serverWithLists("game", 0));
  const clock = steppedClock();
  const budgets = new Budgets({ clock, settings: DEFAULT_SETTINGS, reader: { state: world.state, current: true } });
  let number = 0;
  const decide = (request) => {
    const call = { session: "s", number: ++number, allocations: 0, request };
    return world.decide(applyCall, { server: { key, uid: "uid-game" }, call }).commit;
  };
  const land = (commit) => {
    const record = { log: "world", id: commit.id, position: world.state.position + 1, timeMs: 0, commits: [commit] };
    budgets.observe(foldRecord(world.state, record));
  };
  return { clock, budgets, decide, land };
}

const FLOODS = {
  annotation: (round) => ({ kind: "annotation", key: "a", value: String(round).padEnd(250_000, "x") }),
  list: (round) => ({ kind: "list", name: "list0", values: largeValues(round) }),
  "small annotation": (round) => ({ kind: "annotation", key: "a", value: String(round).padEnd(1_500, "x") }),
  "annotation between small ones": (round) => FLOODS[round % 100 ? "small annotation" : "annotation"](round),
};

test.each(Object.keys(FLOODS))("a game that keeps rewriting its %s adds 100 KB a second", async (kind) => {
  const { clock, budgets, decide, land } = gateway();
  let bytes = 0;
  let atLastCall = { bytes, ms: 0 };
  for (let round = 1; clock.monotonic() < 40_000; round++) {
    const commit = decide(FLOODS[kind](round));
    const waitMs = budgets.of(key).waitMs(() => bytesInLog(commit));
    if (waitMs > 0) await clock.runFor(Math.ceil(waitMs));
    atLastCall = { bytes, ms: clock.monotonic() };
    land(commit);
    bytes += bytesInLog(commit);
  }
  expect(atLastCall.bytes / atLastCall.ms).toBeGreaterThan(95);
  expect(atLastCall.bytes / atLastCall.ms).toBeLessThan(115);
});

test("void commits count too, and what is owed holds back neither a small change nor a refusal", () => {
  const { budgets, decide, land } = gateway();
  const commits = [1, 2].map((round) => decide(FLOODS.annotation(round)));
  expect(budgets.of(key).waitMs(() => 500_000)).toBe(0);
  for (const commit of commits) land(commit);
  expect(budgets.of(key).waitMs(() => 500_000)).toBeCloseTo(9_000, -2);
  expect(budgets.of(key).waitMs(() => bytesInLog(decide({ kind: "shutdown" })))).toBe(0);
  expect(budgets.of(key).waitMs(() => 0)).toBe(0);
});

test.each(STEPS_MS)("when the wall clock steps by %i ms, rates and claims keep their time", async (stepMs) => {
  const clock = steppedClock();
  const budget = new Budget({ clock, settings: { ...DEFAULT_SETTINGS, "gateway.callsPerSecond": 1 } });
  const endedMs = {};
  const note = (name) => () => {
    endedMs[name] ??= clock.monotonic();
  };
  const claims = new ClaimTimer({ clock, isIdle: async () => true, expire: async () => note("claim")() });
  claims.track({ allocations: 1, withinMs: 500 });
  budget.spend(300_000);
  expect(await budget.calls.acquire()).toBe(false);
  clock.step(stepMs);
  budget.calls.acquire().then(note("call"));
  expect(budget.waitMs(() => 300_000)).toBe(2_000);
  await clock.runFor(3_000);
  claims.track(undefined);
  expect(endedMs).toEqual({ call: 1_000, claim: 2_000 });
});
