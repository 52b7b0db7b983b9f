// An excerpt must explain a server exactly as the whole log does, from few of its records.
import { expect, test } from "vitest";
import { migrationPolicy } from "../../../../shared/domain/migration.ts";
import { State } from "../../../../shared/domain/state.ts";
import { archiveLines } from "../../../../shared/log/archive.ts";
import { findRows, hashOf, RowBuffer } from "../../../../shared/log/commit-rows.ts";
import { cutExcerpt } from "../../../../shared/log/excerpt.ts";
import { foldRecord } from "../../../../shared/log/fold.ts";
import { packState, unpackState } from "../../../../shared/log/snapshot-format.ts";
import { givenEvents, readyServer, World } from "../../../../test/support/world.ts";
import { migrationControllers } from "../../../migration/rules/migration.ts";
import { fileLines } from "../archive-file.ts";
import { readArchive } from "../archive-reader.ts";
import { explain } from "./explain.ts";

const A = "gs/default/a";
const FIXTURES = ["format-1", "format-2", "format-2-demand", "format-2-rollouts"];
const allocated = (entity) => ({ type: "Allocated", entity, via: "allocator" });

/** Indexes the records after `start`, a snapshot's bytes. `reads` lists the positions that excerpts have read. */
async function indexed(start, records, isRecovered = false) {
  const state = await unpackState(start);
  const first = isRecovered ? state.position + 1 : state.position || 1;
  const rows = new RowBuffer();
  for (const record of records) {
    const folded = foldRecord(state, record);
    if (first === 1 || record.position > first) rows.add(folded);
  }
  const head = { logId: state.logId, first, position: state.position, nowMs: state.timeMs };
  const reads = [];
  const source = {
    head,
    base: (selection) => unpackState(start, selection),
    find: async (terms) => findRows(rows.bytes, terms.map(hashOf)),
    async recordAt(position) {
      reads.push(position);
      return records[position - records[0].position];
    },
  };
  async function fromExcerpt(request) {
    const excerpt = await cutExcerpt(source, request.subject, request.untilMs);
    return excerpt && explain(await readArchive(archiveLines(excerpt), "excerpt", { isExcerpt: true }), request);
  }
  async function fromWhole(request) {
    const whole = { base: await unpackState(start), position: head.position, endMs: head.nowMs, records };
    return explain(whole, request).catch((error) => {
      expect(error.message).toContain("has no gs");
    });
  }
  return { reads, fromExcerpt, fromWhole };
}

const snapshotOf = (state) => packState(state).toArray();

/** Server a loses a race, comes through a blip, and is deleted and made again on another node. */
function story(otherMatches) {
  const world = new World();
  const later = (ms = 1_000) => {
    world.now += ms;
    return world;
  };
  const settings = { graceSeconds: 30, allocatedGraceSeconds: 60, confirmations: 2, brakePercent: 100 };
  world.given({ type: "PolicySet", entity: migrationPolicy.key, settings });
  world.node();
  world.node("node-2", { ExternalIP: "203.0.113.2" });
  const onNode2 = { node: "node-2", address: "203.0.113.2" };
  later().given(readyServer("a"), readyServer("b", onNode2));
  const loser = world.decide(givenEvents, [{ type: "ShutdownRequested", entity: A, reason: "Void", message: "" }]);
  later().given(allocated(A));
  expect(world.land(loser.commit)).toBe(false);
  for (let match = 0; match < otherMatches; match++) {
    later().given(allocated("gs/default/b"), { type: "Readied", entity: "gs/default/b" });
  }
  later().node("node-1", {});
  world.settle(...migrationControllers);
  later(-3_000).node();
  world.settle(...migrationControllers);
  later(9_000).given({ type: "PolicySet", entity: migrationPolicy.key, settings: { ...settings, graceSeconds: 9 } });
  later().given({ type: "GameServerDeleted", entity: A });
  later().node("node-1", {});
  later().given(readyServer("a", onNode2));
  later().node("node-2", {});
  world.settle(...migrationControllers);
  later().given({ type: "Reserved", entity: "gs/default/b" });
  return world.records;
}

test("a server is explained as from the whole log, wherever history begins and whenever it ends", async () => {
  const records = story(2);
  const times = [undefined, ...new Set(records.map(({ timeMs }) => timeMs))];
  const state = new State("world");
  for (const [index, record] of records.entries()) {
    if (index % 2 === 0) {
      const { fromExcerpt, fromWhole } = await indexed(await snapshotOf(state), records.slice(index), index % 3 === 0);
      for (const untilMs of times.filter((timeMs) => !(timeMs < state.timeMs))) {
        const request = { subject: A, untilMs, all: index % 8 === 0 };
        expect(await fromExcerpt(request)).toEqual(await fromWhole(request));
      }
    }
    foldRecord(state, record);
  }
});

test("the records that are read do not grow with the history of other servers", async () => {
  const counts = [];
  for (const otherMatches of [1, 500]) {
    const { fromExcerpt, reads } = await indexed(await snapshotOf(new State("world")), story(otherMatches));
    const { answer, timeline } = await fromExcerpt({ subject: A });
    expect(answer.join(" ")).toMatch(/migration is suspected.*previous server.*used 2 times/);
    expect(timeline.map(({ type }) => type)).toEqual(expect.arrayContaining(["NodeAddressChanged", "PolicySet"]));
    counts.push(reads.length);
  }
  expect(counts[1]).toBe(counts[0]);
  expect(counts[0]).toBeLessThan(25);
});

test.each(FIXTURES)("every server of the stored archive %s is explained as from the whole", async (path) => {
  const archive = await readArchive(fileLines(`test/fixtures/${path}/archive.gz`), path);
  const records = [];
  for await (const record of archive.records) records.push(record);
  const { fromExcerpt, fromWhole } = await indexed(await snapshotOf(archive.base), records);
  const entities = records.flatMap(({ commits }) => commits.flatMap(({ changes }) => changes));
  const servers = [...new Set(entities.filter((key) => key.startsWith("gs/")))];
  expect(servers).not.toEqual([]);
  for (const subject of servers) expect(await fromExcerpt({ subject })).toEqual(await fromWhole({ subject }));
});
