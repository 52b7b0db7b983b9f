import { expect, test } from "vitest";
import { LogDamagedError, NewerFormatError } from "./errors.ts";
import { checkRecord, decodeRecord, encodeCommit, encodeRecord } from "./record.ts";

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

function expectRefused(path, fields, kind) {
  const wrong = { ...commit, ...fields };
  const read = () => checkRecord({ ...record, commits: [commit, wrong] }, 1, 0);
  expect(() => encodeCommit(wrong)).toThrow();
  expect(read).toThrow(`(commits.1${path && "."}${path}: `);
  expect(read).toThrow(kind);
}

test.each([
  ["events.1.type", { events: [event, { ...event, type: "Later" }] }],
  ["events.0.type", { events: [{ ...event, type: "constructor" }] }],
  ["events.0.via", { events: [{ ...event, via: "later" }] }],
  ["events.0", { events: [{ ...event, later: true }] }],
  ["", { later: true }],
])("a commit with an addition at '%s' is not written, and is read as a newer release's", (path, fields) =>
  expectRefused(path, fields, NewerFormatError),
);

test.each([
  ["events.0", { events: [null] }],
  ["events.0.type", { events: [{ entity }] }],
  ["events.0.via", { events: [{ type: "Allocated", entity, vib: "allocator" }] }],
  ["events", { events: [] }],
  ["changes", { changes: [] }],
  [`expect.${entity}`, { expect: { [entity]: 1 } }],
  ["expect", { expect: [] }],
  ["expect", { expect: null }],
  ["expect", { expect: undefined }],
  ["read", { read: 0.5, later: true }],
])("a commit that is wrong at '%s' is not written, and is read as damage", (path, fields) =>
  expectRefused(path, fields, LogDamagedError),
);

test.each([
  [{ format: 3, needs: "0.7.0", commits: "anything" }, NewerFormatError, "upgrade it to 0.7.0 or later"],
  [{ format: 3, needs: "\u001b[2J" }, NewerFormatError, "upgrade it to the release that wrote it"],
  [{ later: true }, NewerFormatError, "only a newer Matchyard knows"],
  [{ commits: {} }, LogDamagedError, "is malformed"],
  [{ format: "1" }, LogDamagedError, "is malformed"],
])("a record with %j is not read", (fields, kind, message) => {
  const read = () => checkRecord({ ...record, ...fields }, 1, 0);
  expect(read).toThrow(kind);
  expect(read).toThrow(message);
});

test("format 1 has the fields that release 0.1 knows, and no other", () => {
  const data = encodeRecord({ format: 1, log: "log", id: "w.r", now: 5, skewMs: 7 }, [encodeCommit(commit)]);
  expect(JSON.parse(String(data))).toEqual(record);
});

test.each([
  [{ format: 1 }, 3_600_000, { timeMs: 3_600_000 }],
  [{ format: 2 }, 15_000, { timeMs: 15_000 }],
  [{ format: 2 }, 15_001, { timeMs: 0, expired: true }],
  [{ format: 2 }, -15_001, { timeMs: 0, expired: true }],
  [{ format: 2, skewMs: 3_600_000 }, 3_600_004, { timeMs: 4 }],
  [{ format: 2, skewMs: 3_600_000 }, 4, { timeMs: 0, expired: true }],
])("a record of %j, decided at 0 and stamped %i, is read with %j", (fields, timeMs, read) => {
  const data = encodeRecord({ log: "log", id: "w.r", now: 0, ...fields }, [encodeCommit(commit)]);
  expect(decodeRecord({ position: 1, timeMs, data })).toEqual({
    ...record,
    format: fields.format,
    position: 1,
    ...read,
  });
});
