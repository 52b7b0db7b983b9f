import { expect, test } from "vitest";
import { State } from "../../../shared/domain/state.ts";
import { foldRecord } from "../../../shared/log/fold.ts";
import { systemClock } from "../../../shared/support/clock.ts";
import { Incident } from "../../../test/scenarios/incident.ts";
import { ADDRESS, Shadowed } from "../../../test/support/shadow.ts";
import { START_MS } from "../../../test/support/world.ts";
import { Historian } from "./historian.ts";

const second = (seconds) => START_MS + seconds * 1000;

/** Over a world's records, of which those up to `kept.after` are trimmed behind a snapshot. */
function historianOf(world, kept = { after: 0 }) {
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
  const historian = new Historian({ log, snapshots: { baseFor }, clock: systemClock });
  return async (topic, question = {}) => {
    for (;;) {
      const { answer } = await historian.ask({ topic, question });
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
  const [run, kept] = [outage(), { after: 0 }];
  run.runUntil(20_000);
  const ask = historianOf(run.world, kept);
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

test("a what-if covers the period up to the moment shown, and takes one policy", async () => {
  const ask = historianOf(outage().world);
  const set = "migration.allocatedGraceSeconds=600";
  expect(await ask("what-if", { set })).toMatchObject({
    matchesSaved: 1,
    differences: { items: [{ name: "match", recorded: { state: "Unhealthy" }, replayed: { state: "Allocated" } }] },
  });
  expect(await ask("what-if", { set, at: second(90) })).toMatchObject({ matchesSaved: 0, unknown: 1 });
  expect((await ask("what-if", { set, from: second(105) })).differences.total).toBe(0);
  await expect(ask("what-if", { set: `${set},5` })).rejects.toThrow("one value");
});

test("a what-if on a shadow's log saves the match that Agones ended in a blip", async () => {
  const world = new Shadowed().addresses([ADDRESS]).starts("match");
  world.at(10).addresses([]).ends("match").at(18).addresses([ADDRESS]).at(30);
  expect(await historianOf(world)("what-if", { set: "migration.graceSeconds=60" })).toMatchObject({ matchesSaved: 1 });
});
