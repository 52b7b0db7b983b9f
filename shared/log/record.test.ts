import { expect, test } from "vitest";
import { checkRecord, encodeCommit } from "./record.ts";

const entity = "gs/default/a";
const event = { type: "Allocated", entity, via: "allocator" };
const commit = {
  ...{ id: "w.1", by: "test", rule: "allocate", ruleVersion: 1, read: 0, now: 0 },
  ...{ events: [event], changes: [entity], expect: { [entity]: "w.0", "node/n": null } },
};
const record = { format: 1, log: "log", id: "w.r", commits: [commit] };

test("a sound record is read as it was written", () => {
  const written = { ...record, commits: [JSON.parse(encodeCommit(commit))] };
  expect(checkRecord(written, 7, 9)).toEqual({ ...record, position: 7, timeMs: 9 });
});

test.each([
  ["events.1.type", { events: [event, { ...event, type: "Later" }] }],
  ["events.0.type", { events: [{ ...event, type: "constructor" }] }],
  ["events.0.via", { events: [{ ...event, via: "later" }] }],
  ["events.0", { events: [{ ...event, later: true }] }],
  ["events.0", { events: [null] }],
  ["events", { events: [] }],
  ["changes", { changes: [] }],
  [`expect.${entity}`, { expect: { [entity]: 1 } }],
  ["expect", { expect: [] }],
  ["expect", { expect: null }],
  ["expect", { expect: undefined }],
  ["read", { read: 0.5 }],
  ["", { later: true }],
])("a commit that is wrong at '%s' is neither written nor read", (path, fields) => {
  const wrong = { ...commit, ...fields };
  expect(() => encodeCommit(wrong)).toThrow();
  expect(() => checkRecord({ ...record, commits: [commit, wrong] }, 1, 0)).toThrow(`(commits.1${path && "."}${path}: `);
});

test.each([{ format: 2 }, { later: true }, { commits: {} }])("a record with %j is not read", (fields) => {
  expect(() => checkRecord({ ...record, ...fields }, 1, 0)).toThrow("is not in format 1");
});
