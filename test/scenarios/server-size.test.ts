// Each way in which a server can grow, against the limit on its size.
import { expect, test } from "vitest";
import { allocate } from "../../services/allocator/rules/allocate.ts";
import { explainNoCapacity } from "../../services/allocator/rules/explain-no-capacity.ts";
import { applyCall } from "../../services/sdk-gateway/rules/apply-call.ts";
import { checkManifest } from "../../shared/agones/check-manifest.ts";
import { MAX_SERVER_BYTES, serverBytes } from "../../shared/agones/server-size.ts";
import { applyManifests } from "../../shared/domain/apply.ts";
import { viewOf } from "../../shared/sdk/view.ts";
import { LIST_NAMES, largeValues, listsOf, serverWithLists } from "../support/large-servers.ts";
import { fleetManifest, readObjects, serverManifest, setManifest } from "../support/manifests.ts";
import { readyServer, templateSpec, typesOf, World } from "../support/world.ts";

const TOO_LARGE = /would take \d+ bytes together; the limit is 2097152 \(2 MiB\)$/;
const SPEC = { players: { initialCapacity: "9" }, counters: { seats: { count: "0", capacity: "9" } } };
const text = "x".repeat(150_000);

let number = 0;
const call = (world, request) =>
  world.run(applyCall, {
    server: { key: "gs/default/game", uid: "uid-game" },
    call: { session: "s", number: ++number, allocations: 9, request },
  });
const request = (fields, state = "Ready") => ({
  namespace: "default",
  scheduling: "Packed",
  selectors: [{ state, matchLabels: {}, matchExpressions: [] }],
  ...fields,
});

test("a game can fill four large lists, and is then refused whatever else is large", () => {
  const world = new World().given(...serverWithLists("game", 0, SPEC));
  const refusals = LIST_NAMES.map((name) => call(world, { kind: "list", name, values: largeValues() }).result.refusal);
  expect(refusals).toEqual([...Array(4).fill(undefined), ...Array(20).fill(expect.stringMatching(TOO_LARGE))]);
  for (const growing of [
    { kind: "annotation", key: "a", value: text },
    { kind: "listAdd", name: "list9", value: text },
    { kind: "playerConnect", value: text },
    // JSON writes each of these as six bytes.
    { kind: "listAdd", name: "list9", value: "\u0001".repeat(20_000) },
  ]) {
    expect(call(world, growing)).toEqual({ events: [], result: { refusal: expect.stringMatching(TOO_LARGE) } });
  }

  const room = MAX_SERVER_BYTES - serverBytes(world.server("game"));
  expect(call(world, { kind: "listAdd", name: "list9", value: "x".repeat(room - 2) }).events).toHaveLength(1);
  expect(call(world, { kind: "label", key: "a", value: "" }).result.refusal).toMatch(TOO_LARGE);
  expect(call(world, { kind: "counter", name: "seats", capacity: "9223372036854775807" }).events).toHaveLength(1);
  expect(world.run(allocate, request({})).result.is).toBe("allocated");
  expect(serverBytes(world.server("game"))).toBe(MAX_SERVER_BYTES);
  expect(Math.abs(JSON.stringify(viewOf(world.server("game"))).length - MAX_SERVER_BYTES)).toBeLessThan(2_000);
});

test.each([[{ annotations: { a: text } }], [{ lists: { list9: { addValues: [text] } } }]])(
  "an allocation passes over a server that it would take over the limit (%#)",
  (fields) => {
    const world = new World().given(...serverWithLists("game", 4));
    expect(world.run(allocate, request(fields))).toEqual({ events: [], result: { is: "serverTooLarge" } });
    expect(explainNoCapacity(world.state, request(fields))).toMatch(/lost 1 at server size$/);
    const alsoShrinks = { ...fields, lists: { ...fields.lists, list0: { capacity: "0" } } };
    expect(world.decide(allocate, request(alsoShrinks)).result.is).toBe("allocated");
    world.given(...serverWithLists("roomy", 0));
    expect(world.run(allocate, request(fields)).result.server).toBe("gs/default/roomy");
  },
);

test("a manifest or a template that is over the limit is refused, and so is metadata that takes a server over it", () => {
  const causesOf = (manifest) => checkManifest(manifest).causes.map(({ path, message }) => `${path}: ${message}`);
  const templated = (filled) => ({ template: { spec: templateSpec({ lists: listsOf(filled) }) } });
  expect(causesOf(serverManifest({ lists: listsOf(5) }))).toEqual([expect.stringMatching(TOO_LARGE)]);
  for (const manifestOf of [fleetManifest, setManifest]) {
    expect(causesOf(manifestOf(templated(4)))).toEqual([]);
    expect(causesOf(manifestOf(templated(5)))).toEqual([expect.stringMatching(/^spec\.template: .* \(2 MiB\)$/)]);
  }

  const world = new World().given(...serverWithLists("game", 4));
  const again = serverManifest({ lists: listsOf(0) }, { name: "game", annotations: { a: text } });
  const { refusals } = world.run(applyManifests, readObjects([again])).result;
  expect(refusals).toMatchObject([{ path: "metadata", message: expect.stringMatching(TOO_LARGE) }]);
});

test("a server may have 10,000 labels", () => {
  const labels = Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => [`k${n}`, ""]));
  const { causes } = checkManifest(serverManifest({}, { labels: { ...labels, more: "" } }));
  expect(causes).toMatchObject([{ message: "the server would have 10001 labels; the limit is 10000" }]);
  const world = new World().given(readyServer("game", { labels }));
  expect(world.decide(allocate, request({ labels: { more: "" } })).result.is).toBe("serverTooLarge");
  expect(world.decide(allocate, request({ labels: { k1: "changed" } })).result.is).toBe("allocated");
});

test("a server that was logged over the limit can be allocated, shrink and shut down, but not grow in its match", () => {
  const world = new World().given(...serverWithLists("game", 6, SPEC));
  const joining = (player, state) => request({ labels: { a: "1" }, lists: { list9: { addValues: [player] } } }, state);
  expect(world.run(allocate, joining("ann")).result.is).toBe("allocated");
  expect(world.run(allocate, joining("bob", "Allocated")).result.is).toBe("serverTooLarge");
  expect(call(world, { kind: "listAdd", name: "list9", value: "bob" }).result.refusal).toMatch(TOO_LARGE);
  const allowed = [
    { kind: "counter", name: "seats", amount: "1" },
    { kind: "list", name: "list0", values: [] },
    { kind: "shutdown" },
  ];
  expect(allowed.flatMap((each) => typesOf(call(world, each).events))).toEqual([
    "CounterChanged",
    "ListChanged",
    "ShutdownRequested",
    "MatchEnded",
  ]);
});
