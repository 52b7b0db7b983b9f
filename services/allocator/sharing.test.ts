// How the allocator's time is shared between requests.
import { fromJson, toBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { AllocationRequestSchema } from "../../shared/protos/generated/allocation_pb.ts";
import { VirtualClock } from "../../test/simulation/virtual-clock.ts";
import { Intake } from "./intake.ts";
import { STEPS_PER_SLICE } from "./rules/scan.ts";
import { StepBudget } from "./rules/step-budget.ts";
import { BackgroundTasks, STEPS_OF_LONG_TASK, STEPS_PER_TURN, TurnBudget } from "./time-sharing.ts";

const runFor = (clock, ms) => clock.runFor(ms, () => {});

test("a turn holds few long searches, still has room for a short one, and ends however many there are", async () => {
  const clock = new VirtualClock(0);
  const turnBudget = new TurnBudget(clock);
  let spent = 0;
  const taking = (steps) => (budget) => {
    for (let step = 0; step < steps; step += 100) {
      budget.spend(100);
      spent += 100;
    }
    return { is: "done" };
  };
  const heavy = Array.from({ length: 10 }, () => turnBudget.searchRunner());
  const tryHeavy = () => heavy.map((search) => search(taking(1e9)).is);
  expect(tryHeavy()).toEqual(["tooLong", ...Array(9).fill("later")]);
  expect(turnBudget.searchRunner()(taking(500))).toEqual({ is: "done" });
  for (let call = 0; call < 1_000; call++) turnBudget.searchRunner()(taking(4_000));
  expect(spent).toBeLessThan(STEPS_PER_TURN + 5_000);

  await runFor(clock, 1);
  spent = 0;
  expect(tryHeavy()).toEqual(["tooLong", "tooLong", ...Array(8).fill("later")]);
  expect(spent).toBe(100_000);
});

test("a short task in the background passes the long ones, which get one slice in each turn", async () => {
  const turns = [];
  const background = new BackgroundTasks({ after: (_ms, turn) => turns.push(turn) });
  const done = [];
  function* slices(name, budget, count) {
    for (let slice = 0; slice < count; slice++) {
      budget.spend(STEPS_PER_SLICE);
      done.push(name);
      yield;
    }
    return name;
  }
  const start = (name, count, check) => {
    const budget = new StepBudget();
    return background.run(slices(name, budget, count), budget, check);
  };
  const tasks = [start("a", 3), start("b", 3)];
  for (let turn = 0; turn < 4; turn++) turns.shift()();
  expect(done.join("")).toBe("abab");
  const left = start("d", 9, () => expect.fail("its caller left")).catch(({ message }) => message);
  tasks.push(start("c", 1), left);
  while (turns.length > 0) turns.shift()();
  expect(done.join("")).toBe("ababcab");
  expect(await Promise.all(tasks)).toEqual(["a", "b", "c", "its caller left"]);

  done.length = 0;
  const shared = STEPS_OF_LONG_TASK / STEPS_PER_SLICE;
  for (const name of "ab") start(name, shared + 3);
  while (turns.length > 0) turns.shift()();
  expect(done.join("")).toBe(`${"ab".repeat(shared)}aaabbb`);
});

const ENCODINGS = {
  json: (request) => Buffer.from(JSON.stringify(request)),
  protobuf: (request) => toBinary(AllocationRequestSchema, fromJson(AllocationRequestSchema, request)),
};

test.each(["json", "protobuf"])(
  "in %s, too many values are refused unread, and large requests take turns",
  async (format) => {
    const clock = new VirtualClock(0);
    const intake = new Intake(clock);
    const admit = (request) => intake.admit(ENCODINGS[format](request), format).then(() => clock.monotonic());
    const adding = (count) => ({ lists: { players: { addValues: Array(count).fill("p") } } });
    const nested = { gameServerSelectors: [{ matchExpressions: Array(30_001).fill({}) }] };
    for (const request of [adding(30_001), nested])
      await expect(admit(request)).rejects.toThrow("more than 30000 values");

    const punctuated = { metadata: { annotations: { a: '{"a":[1,2]},'.repeat(15_000) } } };
    const admitted = Promise.all([adding(20_000), adding(20_000), adding(1_000), punctuated].map(admit));
    await new Promise(setImmediate);
    await runFor(clock, 1_000);
    expect(await admitted).toEqual([0, expect.closeTo(200, -2), 0, 0]);
  },
);
