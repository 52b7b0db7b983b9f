import { gunzipSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readyServer, World } from "../../test/support/world.ts";
import { State } from "../domain/state.ts";
import { foldRecord } from "./fold.ts";
import { packState, unpackState } from "./snapshot-format.ts";

const MAX = 2n ** 63n - 1n;
const plain = (state) => ({ ...state, entities: new Map([...state.entities()].map((entity) => [entity.key, entity])) });
const spec = { counters: { rooms: { count: "0", capacity: String(MAX) } } };

const step = fc.record({
  kind: fc.nat(5),
  name: fc.constantFrom("a", "b", "c"),
  count: fc.bigInt(0n, MAX),
  text: fc.string({ unit: "binary" }),
});

function eventsFor({ kind, name, count, text }, { position }) {
  const entity = `gs/default/${name}`;
  return [
    readyServer(name, { spec }),
    [{ type: "CounterChanged", entity, name: "rooms", count: String(count), capacity: String(MAX) }],
    [{ type: "MetadataChanged", entity, annotations: { constructor: text } }],
    [{ type: "Allocated", entity, via: "allocator" }],
    [{ type: "GameServerDeleted", entity }],
    [{ type: "HorizonMoved", entity: "log/horizon", position }],
  ][kind];
}

test("a snapshot at any position, plus the tail, equals the full fold", async () => {
  const holds = async (steps, cut) => {
    const world = new World().given(new World().node().events, readyServer("a", { spec }));
    for (const next of steps) world.given(eventsFor(next, world.state));
    const before = new State("world");
    const position = cut % (world.records.length + 1);
    for (const record of world.records.slice(0, position)) foldRecord(before, record);
    const packed = packState(before);
    for (const record of world.records.slice(position)) foldRecord(before, record);
    const state = await unpackState(await packed.toArray());
    expect(state.position).toBe(position);
    for (const record of world.records.slice(position)) foldRecord(state, record);
    expect(plain(state)).toEqual(plain(world.state));
  };
  fc.configureGlobal({ seed: 3, numRuns: 60 });
  await fc.assert(fc.asyncProperty(fc.array(step, { maxLength: 25, size: "max" }), fc.nat(), holds));
});

test("a snapshot that is cut short is refused", async () => {
  const bytes = Buffer.concat(await packState(new World().given(readyServer("a")).state).toArray());
  await expect(unpackState([bytes.subarray(0, -20)])).rejects.toThrow("unexpected end");
  await expect(unpackState([gzipSync(gunzipSync(bytes).subarray(0, -5))])).rejects.toThrow("cut short");
});
