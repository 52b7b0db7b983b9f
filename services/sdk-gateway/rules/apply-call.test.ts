import { expect, test } from "vitest";
import { MAX_LABELS } from "../../../shared/domain/sdk-call.ts";
import { readyServer, START_MS, typesOf, World } from "../../../test/support/world.ts";
import { applyCall } from "./apply-call.ts";

const entity = "gs/default/game";
const why = { reason: "Test", message: "test" };
const allocated = { type: "Allocated", entity, via: "allocator" };
const STATE_CALLS = [
  { kind: "ready" },
  { kind: "allocate" },
  { kind: "reserve", seconds: "5" },
  { kind: "shutdown" },
  { kind: "unhealthy", message: "silent" },
];

const ready = (options) => new World().given(readyServer("game", options));
const input = (request, call = {}) => ({
  server: { key: entity, uid: "uid-game" },
  call: { session: "s", number: 1, allocations: 0, request, ...call },
});
const typesAfter = (world, request, call) => typesOf(world.run(applyCall, input(request, call)).events);

test("a call is applied once, even if it comes again after a later one", () => {
  const world = ready();
  expect(typesAfter(world, { kind: "allocate" })).toEqual(["Allocated"]);
  expect(typesAfter(world, { kind: "allocate" })).toEqual([]);
  expect(typesAfter(world, { kind: "ready" }, { number: 2 })).toEqual(["Readied", "MatchEnded"]);
  expect(typesAfter(world, { kind: "allocate" })).toEqual([]);
  expect(typesAfter(world, { kind: "allocate" }, { session: "another" })).toEqual(["Allocated"]);
});

test("of two gateways that decide the same call, one counts", () => {
  const world = ready();
  const commits = [1, 2].map(() => world.decide(applyCall, input({ kind: "allocate" })).commit);
  expect(commits.map((commit) => world.land(commit))).toEqual([true, false]);
});

test.each([
  [{ kind: "ready" }, "Readied"],
  [{ kind: "reserve", seconds: "5" }, "Reserved"],
])("%j is dropped after an allocation that the sidecar had not seen", (request, type) => {
  const world = ready().given(allocated);
  expect(typesAfter(world, request)).toEqual([]);
  expect(typesAfter(world, request, { number: 2, allocations: 1 })).toEqual([type, "MatchEnded"]);
});

test("Shutdown holds even after an allocation that the sidecar had not seen", () => {
  expect(typesAfter(ready().given(allocated), { kind: "shutdown" })).toEqual(["ShutdownRequested", "MatchEnded"]);
});

test.each(["MarkedUnhealthy", "MarkedError", "ShutdownRequested", "GameServerDeletionRequested"])(
  "after %s, state calls succeed and change nothing, and labels still work",
  (type) => {
    const world = ready().given({ type, entity, ...why });
    for (const request of STATE_CALLS) expect(world.run(applyCall, input(request))).toEqual({ events: [], result: {} });
    expect(typesAfter(world, { kind: "label", key: "a", value: "b" })).toEqual(["MetadataChanged"]);
  },
);

test.each([
  ["2", START_MS + 2_000],
  ["0", undefined],
  ["-9223372036854775808", undefined],
  ["9223372036854775807", START_MS + 100 * 365 * 86_400_000],
])("Reserve for %s s ends at %s", (seconds, untilMs) => {
  const world = ready();
  world.run(applyCall, input({ kind: "reserve", seconds }));
  expect([world.server("game").state, world.server("game").reservedUntilMs]).toEqual(["Reserved", untilMs]);
});

test("a health verdict yields to an exit, and to disabled checks", () => {
  const verdict = { kind: "unhealthy", message: "silent" };
  const exited = { type: "ContainerExited", entity, podUid: `pod-${entity}`, version: "2", exitCode: 3 };
  expect(typesAfter(ready(), verdict)).toEqual(["MarkedUnhealthy"]);
  expect(typesAfter(ready().given(exited), verdict)).toEqual([]);
  expect(typesAfter(ready({ spec: { health: { disabled: true } } }), verdict)).toEqual([]);
});

test.each([
  ["label", "", "v", "the key"],
  ["label", "-a", "v", "the key"],
  ["label", "example.com/a", "v", "the key"],
  ["annotation", "k".repeat(60), "v", "1 to 59"],
  ["label", "a", "two words", "the value"],
])("the %s %j = %j is refused", (kind, key, value, cause) => {
  expect(ready().run(applyCall, input({ kind, key, value }))).toEqual({
    events: [],
    result: { refusal: expect.stringContaining(cause) },
  });
});

test("the limits count what the server already holds, and a value may always be replaced", () => {
  const labels = Object.fromEntries(Array.from({ length: MAX_LABELS }, (_, n) => [`agones.dev/sdk-${n}`, ""]));
  const value = "é".repeat(100 * 1024);
  const world = ready({ labels, annotations: { "agones.dev/sdk-0": value } });
  const refusal = (request) => world.decide(applyCall, input(request)).result.refusal;
  expect(refusal({ kind: "label", key: "new", value: "v" })).toContain("1000 labels");
  expect(refusal({ kind: "annotation", key: "new", value })).toContain("256 KiB");
  expect(refusal({ kind: "label", key: "0", value: "v" })).toBeUndefined();
  expect(refusal({ kind: "annotation", key: "0", value: `${value}!` })).toBeUndefined();
});

test.each([
  [{ kind: "counter", name: "seats", amount: "2" }, { counter: { count: "2", capacity: "2" } }],
  [{ kind: "listAdd", name: "team", value: "b" }, { list: { capacity: "3", values: ["a", "a", "b"] } }],
  [{ kind: "list", name: "team", capacity: "1" }, { list: { capacity: "1", values: ["a"] } }],
  [{ kind: "playerConnect", value: "a" }, { changed: true }],
])("%j gets the same answer when it is sent again", (request, result) => {
  const counters = { seats: { count: "0", capacity: "2" } };
  const lists = { team: { capacity: "3", values: ["a", "a"] } };
  const world = ready({ spec: { counters, lists, players: { initialCapacity: "1" } } });
  expect(world.run(applyCall, input(request)).result).toEqual(result);
  expect(world.run(applyCall, input(request))).toEqual({ events: [], result });
});

test("a dev server is recycled in the commit that shuts it down, so a Ready queued behind that is not lost", () => {
  const annotations = { "agones.dev/dev-address": "192.0.2.7", "agones.dev/recycle-gs": "true" };
  const world = ready({ annotations }).given(allocated);
  expect(typesAfter(world, { kind: "shutdown" })).toEqual(["ShutdownRequested", "MatchEnded", "GameServerRecycled"]);
  expect(typesAfter(world, { kind: "ready" }, { number: 2 })).toEqual(["Readied"]);
});
