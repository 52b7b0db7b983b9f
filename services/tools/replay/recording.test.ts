import { expect, test } from "vitest";
import { State } from "../../../shared/domain/state.ts";
import { givenEvents, readyServer, START_MS, World } from "../../../test/support/world.ts";
import { parseUntil, stateAt } from "./recording.ts";

function recorded() {
  const world = new World().given(readyServer("a"));
  const loser = world.decide(givenEvents, [{ type: "GameServerDeleted", entity: "gs/default/a" }]);
  world.now += 1_000;
  world.given({ type: "Allocated", entity: "gs/default/a", via: "allocator" });
  expect(world.land(loser.commit)).toBe(false);
  return { world, recording: { base: new State("world"), position: 3, endMs: world.now, records: world.records } };
}

test("a replay gives the live state, and leaves out a void commit", async () => {
  const { world, recording } = recorded();
  expect((await stateAt(recording)).server("gs/default/a")).toEqual(world.server("a"));
});

test.each([
  ["0", undefined],
  ["1", "Ready"],
  ["2", "Allocated"],
  [new Date(START_MS - 1).toISOString(), undefined],
  ["2026-01-01T00:00:00.999Z", "Ready"],
  ["2026-01-01 02:00:01+02:00", "Allocated"],
])("at %s the server is %s", async (at, expected) => {
  expect((await stateAt(recorded().recording, parseUntil(at))).server("gs/default/a")?.state).toBe(expected);
});

test("a position past the end, and a recording that is cut short, are refused", async () => {
  const { recording } = recorded();
  await expect(stateAt(recording, { position: 4 })).rejects.toThrow("covers the log's start to position 3");
  await expect(stateAt({ ...recording, records: recording.records.slice(0, 2) })).rejects.toThrow("broke off");
});

test.each(["", "-1", "1.5", "lately", "2026-02-30T00:00:00Z"])("--at %j is refused", (text) => {
  expect(() => parseUntil(text)).toThrow("--at takes");
});
