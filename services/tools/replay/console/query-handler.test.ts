import { expect, test } from "vitest";
import { State } from "../../../../shared/domain/state.ts";
import { foldRecord } from "../../../../shared/log/fold.ts";
import { systemClock } from "../../../../shared/support/clock.ts";
import { Incident } from "../../../../test/scenarios/incident.ts";
import { ADDRESS, Shadowed } from "../../../../test/support/shadow.ts";
import { START_MS } from "../../../../test/support/world.ts";
import { QueryHandler } from "./query-handler.ts";

const second = (seconds) => START_MS + seconds * 1000;

/** Over a world's records, of which those up to `kept.after` are trimmed behind a snapshot. */
function handlerOf(world, kept = { after: 0 }) {
  const log = {
    head: async () => ({ logId: "world", first: kept.after + 1, position: world.records.length, nowMs: world.now }),
    async *follow(from) {
      for (const { position, timeMs, ...record } of world.records.slice(Math.max(from - 1, kept.after))) {
        yield { position, timeMs, data: Buffer.from(JSON.stringify(record)) };
      }
    },
  };
  const baseFor = async () => {
    const base = new State("world");
    for (const record of world.records.slice(0, kept.after)) foldRecord(base, record);
    return base;
  };
  const handler = new QueryHandler({ log, snapshots: { baseFor }, clock: systemClock });
  return async (topic, question = {}) => {
    for (;;) {
      const { answer } = await handler.ask({ topic, question });
      if (answer) return answer;
    }
  };
}

/** A match is ended at 70 s, and the address is back at 100 s. */
function outage() {
  const run = new Incident({ servers: { match: [1, "Allocated"] }, policy: { allocatedGraceSeconds: 60 } });
  run.runUntil(10);
  run.lose(1);
  run.runUntil(100);
  run.restore(1);
  run.runUntil(110);
  return run;
}

test("a period long past is shown as it was, beside the present, which follows the log past a trim", async () => {
  const run = outage();
  const kept = { after: 0 };
  run.runUntil(20_000);
  const ask = handlerOf(run.world, kept);
  const past = { from: second(0), to: second(30) };
  expect((await ask("overview", past)).totals).toMatchObject({ allocated: 1, suspected: 1 });
  expect((await ask("overview")).totals).toMatchObject({ allocated: 0, ready: 0, matchesEnded: 0 });
  expect((await ask("overview", { from: 0 })).totals.matchesEnded).toBe(1);

  run.start("second", 1, "Ready");
  expect((await ask("overview")).totals.ready).toBe(1);
  run.start("third", 1, "Ready");
  kept.after = run.world.records.length;
  expect((await ask("overview")).totals.ready).toBe(2);
  expect(await ask("frame", { from: 0 })).toMatchObject({ startMs: second(20_000), older: false });
});

test("a period long past that ends in an incident learns its verdict, also one that is yet to come", async () => {
  const run = new Incident({ servers: { match: [1, "Allocated"] }, policy: { allocatedGraceSeconds: 10_000 } });
  run.runUntil(10);
  run.lose(1);
  run.runUntil(5_000);
  const ask = handlerOf(run.world);
  const link = { from: second(0), to: second(30) };
  expect((await ask("frame", link)).incidents).toMatchObject([{ open: true, ended: 0 }]);
  run.runUntil(20_000);
  for (const asking of [ask, handlerOf(run.world)]) {
    expect(await asking("frame", link)).toMatchObject({
      period: { toMs: second(30) },
      incidents: [{ open: false, matchesEnded: 1, toMs: second(10_010) }],
    });
  }
});

test("a what-if covers what was suspected up to the moment shown, and takes one policy", async () => {
  const ask = handlerOf(outage().world);
  const set = "migration.allocatedGraceSeconds=600";
  expect(await ask("what-if", { set })).toMatchObject({
    matchesSaved: 1,
    differences: { items: [{ name: "match", recorded: { state: "Unhealthy" }, replayed: { state: "Allocated" } }] },
  });
  // Before the verdict, and between it and the address's return.
  for (const when of [{ to: second(30) }, { to: second(82) }, { at: second(90) }]) {
    const settled = { matchesSaved: 1, unknown: 0, evidenceEndMs: second(100) };
    expect(await ask("what-if", { set, ...when })).toMatchObject(settled);
  }
  expect((await ask("what-if", { set, to: second(5) })).differences.total).toBe(0);
  expect((await ask("what-if", { set, from: second(105) })).differences.total).toBe(0);
  await expect(ask("what-if", { set: `${set},5` })).rejects.toThrow("one value");
});

test("a what-if that reads on leaves later incidents out, and is not kept while it is unsettled", async () => {
  const policy = { allocatedGraceSeconds: 60, brakePercent: 100 };
  const run = new Incident({ nodes: 2, servers: { first: [1, "Allocated"], later: [2, "Allocated"] }, policy });
  run.runUntil(10);
  run.lose(1);
  run.runUntil(90);
  run.lose(2);
  run.runUntil(200);
  const ask = handlerOf(run.world);
  const question = { set: "migration.allocatedGraceSeconds=600", to: second(82) };
  const outcomes = async () =>
    (await ask("what-if", question)).differences.items.map(({ name, match }) => [name, match]);
  expect(await outcomes()).toEqual([["first", "unknown"]]);
  run.restore(1, 2);
  run.runUntil(300);
  run.lose(1);
  run.runUntil(2_000);
  expect(await outcomes()).toEqual([["first", "saved"]]);
});

test("a what-if on a shadow's log saves the match that Agones ended in a blip", async () => {
  const world = new Shadowed().addresses([ADDRESS]).starts("match");
  world.at(10).addresses([]).ends("match").at(18).addresses([ADDRESS]).at(30);
  for (const to of [undefined, second(15)]) {
    expect(await handlerOf(world)("what-if", { set: "migration.graceSeconds=60", to })).toMatchObject({
      matchesSaved: 1,
    });
  }
});
