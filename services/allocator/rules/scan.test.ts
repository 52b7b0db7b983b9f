// Work is counted here by what a search really reads, so a loop that forgets to spend steps shows.
import { expect, test } from "vitest";
import { State } from "../../../shared/domain/state.ts";
import { Random } from "../../../shared/support/random.ts";
import { GameFleet } from "../../../test/support/game-fleet.ts";
import { readyServer, World } from "../../../test/support/world.ts";
import { STEPS_PER_SEARCH } from "../time-sharing.ts";
import { decideAllocation } from "./allocate.ts";
import { candidateIndex } from "./candidate-index.ts";
import { explainNoCapacity } from "./explain-no-capacity.ts";
import { STEPS_PER_SLICE, scanForShortlist } from "./scan.ts";
import { StepBudget, unlessExhausted } from "./step-budget.ts";

const times = (length, make) => Array.from({ length }, (_, n) => make(n));
const named = (length, value) => Object.fromEntries(times(length, (n) => [`c${n}`, value]));
const selector = (fields) => ({ state: "Ready", matchLabels: {}, matchExpressions: [], ...fields });
const context = () => ({ now: 0, attempt: 0, random: new Random("seed") });

const SERVERS = 3_000;
const state = new State("large");
let reads = 0;
const counted = {
  get(server, field) {
    reads += 1;
    return server[field];
  },
};
const model = new World().given(readyServer("model")).server("model");
for (let n = 0; n < SERVERS; n++) {
  const server = {
    ...model,
    key: `gs/default/s${String(n).padStart(5, "0")}`,
    placement: { ...model.placement, nodeName: `node-${n % 30}` },
    labels: { [n % 2 ? "odd" : "even"]: String(n) },
    counters: named(8, { count: "0", capacity: String(1 + (n % 7)) }),
    lists: { players: { capacity: "20", values: times(10, (player) => `${n}-${player}`) } },
  };
  state.put(server.key, new Proxy(server, counted));
}
state.index(candidateIndex).candidateCount("default", "Ready");

const absent = (key) => ({ key, operator: "DoesNotExist", values: [] });
const excludingAll = () =>
  selector({ matchExpressions: [...times(179, (n) => absent(`k${n}`)), ...["odd", "even"].map(absent)] });
const holding = (containsValue) => selector({ lists: { players: { containsValue } } });
const counting = () => selector({ counters: { ...named(8, {}), missing: {} } });

const HEAVY = {
  expressions: { selectors: [...times(255, excludingAll), selector({ matchLabels: { odd: "7" } })] },
  "list filters": { selectors: times(40, (n) => holding(n < 39 ? "nobody" : "7-3")) },
  "counter filters": { selectors: [...times(4, counting), holding("7-3")] },
  priorities: {
    selectors: [selector({})],
    priorities: times(256, (n) => ({ type: "Counter", key: `c${255 - n}`, order: "Descending" })),
  },
  "all or nothing": {
    selectors: [selector({})],
    allOrNothing: true,
    lists: { players: { addValues: times(11, (n) => (n === 0 ? "7-0" : `new-${n}`)) } },
  },
};

test.each(Object.keys(HEAVY))("a request that is heavy in %s is answered in short steps", (kind) => {
  const input = { namespace: "default", scheduling: "Packed", ...HEAVY[kind] };
  if (kind === "priorities") input.scheduling = "Distributed";
  let mostReads = 0;
  const inOneGo = (step) => {
    reads = 0;
    const result = step();
    mostReads = Math.max(mostReads, reads);
    return result;
  };
  const decide = (asked, budget) =>
    inOneGo(() => unlessExhausted(() => decideAllocation(state, asked, context(), budget), "cut"));
  expect(decide(input, new StepBudget(STEPS_PER_SEARCH))).toBe("cut");
  inOneGo(() => explainNoCapacity(state, input, new StepBudget(STEPS_PER_SEARCH)));

  const budget = new StepBudget();
  const slices = scanForShortlist(state, input, new Random("seed"), budget);
  let slice;
  do {
    const before = budget.spent;
    slice = inOneGo(() => slices.next());
    expect(budget.spent - before).toBeLessThan(STEPS_PER_SLICE * 1.5);
  } while (!slice.done);
  const { result } = decide({ ...input, among: slice.value.among.slice(0, 1) }, new StepBudget());
  expect(result.server).toBe(kind === "priorities" ? "gs/default/s00006" : "gs/default/s00007");
  expect(mostReads).toBeLessThan(STEPS_PER_SEARCH);
  expect(budget.spent).toBeLessThan(SERVERS * 2_000);
});

test("an expression that rules out every server costs no look at any", () => {
  const world = new World().given(readyServer("a", { labels: { fleet: "f" } }));
  for (const expression of [absent("fleet"), { key: "fleet", operator: "NotIn", values: ["f", "g"] }]) {
    const excluding = selector({ matchExpressions: [expression] });
    expect(world.state.index(candidateIndex).groupsFor("default", "Ready", excluding, new StepBudget())).toEqual([]);
  }
});

test("a scan gives up when its request has used 50 million steps", () => {
  const budget = new StepBudget();
  budget.spend(49_900_000);
  const slices = scanForShortlist(
    state,
    { namespace: "default", scheduling: "Packed", ...HEAVY["list filters"] },
    new Random(""),
    budget,
  );
  let slice = slices.next();
  while (!slice.done) slice = slices.next();
  expect(slice.value).toEqual({ is: "tooMuchWork" });
  expect(budget.spent).toBeLessThan(50_100_000);
});

test("a scan keeps a canary's share, even if its best 64 servers are all of one revision", () => {
  const game = new GameFleet({ replicas: 100, annotations: { "matchyard.dev/canary": "25%" } });
  game.apply({ build: "2" }).converge();
  // The first selector finds only the stable revision.
  const selectors = [selector({ matchLabels: { build: "1" } }), selector({})];
  const input = { namespace: "default", scheduling: "Packed", selectors };
  const builds = times(40, (n) => {
    const slices = scanForShortlist(game.world.state, input, new Random(String(n)), new StepBudget());
    let slice = slices.next();
    while (!slice.done) slice = slices.next();
    return game.allocate({ selectors, among: slice.value.among }).labels.build;
  });
  expect(Math.abs(builds.filter((build) => build === "2").length - 10)).toBeLessThanOrEqual(1);
});
