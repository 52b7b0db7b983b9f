import { describe, expect, test } from "vitest";
import { parseJson, stringifyJson } from "../../../../shared/support/json.ts";
import { adopted, allocation, server, set, stamp } from "../../../../test/support/agones-objects.ts";
import { START_MS } from "../../../../test/support/world.ts";
import { allocate } from "../../../allocator/rules/allocate.ts";
import { lifecycle } from "../../../lifecycle/rules/lifecycle.ts";
import { nextUpdate } from "../export.ts";
import { importObject } from "../import.ts";

describe("Agones's sidecar", () => {
  /** An adopted server, with the sidecar's writes, our imports and our writes as separate steps. */
  function running(state = "Ready") {
    let current = server("a", state);
    const world = adopted(set("duel-a", 1), current);
    const store = (next) => {
      current = parseJson(stringifyJson(next));
      current.metadata.resourceVersion = String(Number(next.metadata.resourceVersion) + 1);
    };
    const read = () => world.run(importObject, { key: "gs/default/a", object: current }).events;
    return {
      world,
      read,
      shown: () => current,
      logged: () => world.server("a"),
      allocate: () => world.run(allocate, allocation).result.is,
      writes(status, annotations = {}) {
        const metadata = { ...current.metadata, annotations: { ...current.metadata.annotations, ...annotations } };
        store({ ...current, metadata, status: { ...current.status, reservedUntil: null, ...status } });
      },
      sync() {
        read();
        const update = nextUpdate(world.state, world.server("a"), current);
        if (update) store(update.object);
        expect(read()).toEqual([]);
        return current.status.state;
      },
    };
  }

  test("that calls Allocate before it has seen its Ready confirmed holds a match, under its own stamp", () => {
    const game = running("Scheduled");
    const annotations = { "agones.dev/last-allocated": "2026-01-01T00:00:00.000000007Z" };
    game.writes({ state: "RequestReady" });
    game.read();
    game.writes({ state: "Allocated" }, annotations);
    expect([game.sync(), game.allocate()]).toEqual(["Allocated", "noCapacity"]);
    expect(game.shown().metadata.annotations).toMatchObject(annotations);
    game.writes({ state: "RequestReady" });
    expect(game.sync()).toBe("Ready");
  });

  test.each([
    ["RequestReady", "Allocated"],
    ["Reserved", "Allocated"],
    ["Allocated", "Allocated"],
    ["Shutdown", "Shutdown"],
    ["Unhealthy", "Unhealthy"],
  ])("that writes %s before our allocation has reached the object leaves the server %s", (state, expected) => {
    const game = running();
    game.sync();
    game.allocate();
    game.writes({ state });
    expect([game.sync(), game.allocate()]).toEqual([expected, "noCapacity"]);
  });

  test("does not free a match with the timer of a reservation that lost, but does with a later Ready", () => {
    const game = running();
    game.allocate();
    game.writes({ state: "Reserved", reservedUntil: stamp(START_MS + 60_000) });
    game.sync();
    game.writes({}, { "agones.dev/sdk-map": "docks" });
    game.sync();
    game.world.now += 60_500;
    game.writes({ state: "RequestReady" });
    expect(game.sync()).toBe("Allocated");
    game.writes({ state: "RequestReady" });
    expect(game.sync()).toBe("Ready");
  });

  test("ends its own reservation, so that no allocation comes between our clock and its write", () => {
    const game = running();
    for (const seconds of [10, 20]) {
      game.writes({ state: "Reserved", reservedUntil: stamp(START_MS + seconds * 1000) });
      game.sync();
      expect(game.logged().reservedUntilMs).toBe(START_MS + seconds * 1000);
    }
    game.world.now += 21_000;
    expect([game.world.settle(lifecycle), game.allocate()]).toEqual([[], "noCapacity"]);
    game.writes({ state: "RequestReady" });
    expect([game.sync(), game.allocate()]).toEqual(["Ready", "allocated"]);
  });

  test("has its players imported, and its lists merged with what an allocation added", () => {
    const game = running();
    game.sync();
    game.world.given({
      type: "ListChanged",
      entity: "gs/default/a",
      name: "players",
      capacity: "5",
      removed: [],
      added: ["ann"],
    });
    game.writes({ lists: { players: { capacity: 5, values: ["bob"] } } });
    game.sync();
    game.writes({ players: { count: 1, capacity: 4, ids: ["bob"] } });
    game.sync();
    expect(game.logged()).toMatchObject({
      lists: { players: { values: ["ann", "bob"] } },
      players: { capacity: "4", ids: ["bob"] },
    });
  });
});
