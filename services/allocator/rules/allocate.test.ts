import { expect, test } from "vitest";
import { MAX_ANNOTATION_BYTES } from "../../../shared/agones/metadata.ts";
import { readyServer, World } from "../../../test/support/world.ts";
import { allocate } from "./allocate.ts";
import { explainNoCapacity, MAX_EXPLANATION_LENGTH } from "./explain-no-capacity.ts";

const selector = (fields = {}) => ({ state: "Ready", matchLabels: {}, matchExpressions: [], ...fields });
const ask = (fields = {}) => ({ namespace: "default", selectors: [selector()], scheduling: "Packed", ...fields });
const nameOf = ({ result }) => result.server?.split("/")[2] ?? result.is;
const take = (world, fields) => nameOf(world.run(allocate, ask(fields)));
const on = (name) => ({ entity: `gs/default/${name}` });
const many = (count, options = () => ({})) => Array.from({ length: count }, (_, n) => readyServer(`s${n}`, options(n)));

test("an allocation is one event with the patch, and its input is logged", () => {
  const input = ask({ labels: { mode: "duel" }, annotations: { map: "pier" } });
  const { commit } = new World().given(readyServer("a")).decide(allocate, input);
  expect(commit.events).toEqual([
    { type: "Allocated", ...on("a"), via: "allocator", labels: { mode: "duel" }, annotations: { map: "pier" } },
  ]);
  expect(commit.input).toEqual(input);
});

test("Packed goes by Allocated servers of any namespace, then Ready ones, then name", () => {
  const nodes = { a: "small", c: "large", b: "large", z: "busy" };
  const world = new World().given(
    ...Object.entries(nodes).map(([name, node]) => readyServer(name, { node })),
    readyServer("x", { node: "busy", namespace: "other" }),
  );
  expect(take(world, { namespace: "other" })).toBe("x");
  expect(Array.from({ length: 5 }, () => take(world))).toEqual(["z", "b", "c", "a", "noCapacity"]);
});

test("a server whose address is missing goes last, and one whose address has changed never", () => {
  const world = new World();
  const names = ["changed", "missing", "replaced", "sound"];
  for (const node of names) world.node(node);
  world.given(...names.map((node) => readyServer(node, { node })));
  const { commit } = world.decide(allocate, ask());
  world.node("changed", { ExternalIP: "198.51.100.9" });
  world.node("missing", { InternalIP: "10.0.0.1" });
  world.node("replaced", undefined, { uid: "another" });
  expect([commit.events[0].entity, world.land(commit)]).toEqual(["gs/default/changed", false]);
  expect([take(world), take(world), take(world)]).toEqual(["sound", "missing", "noCapacity"]);
});

test("a namespace or label cannot pass for another", () => {
  const world = new World().given(readyServer("a", { labels: { x: "Ready" } }));
  for (const namespace of ["", "other", "default Ready x"]) expect(take(world, { namespace })).toBe("noCapacity");
  const exists = selector({ matchExpressions: [{ key: "constructor", operator: "Exists", values: [] }] });
  expect(take(world, { selectors: [exists] })).toBe("noCapacity");
});

test("a server with no room for the annotations is passed over", () => {
  const full = { big: "x".repeat(MAX_ANNOTATION_BYTES - 3) };
  const world = new World().given(readyServer("a", { annotations: { old: "1" } }), readyServer("b"));
  expect(take(world, { annotations: full })).toBe("b");
  expect(take(world, { annotations: full })).toBe("annotationsTooLarge");
  // Neither the value that is overwritten nor the last-allocated stamp takes room.
  expect(take(world, { annotations: full, selectors: [selector({ state: "Allocated" })] })).toBe("b");
});

test("Distributed picks evenly among servers, not nodes, however rare the matches", () => {
  const world = new World().given(...many(200, (n) => ({ node: n ? "big" : "lone", labels: n < 4 ? {} : { no: "" } })));
  const selectors = [selector({ matchExpressions: [{ key: "no", operator: "DoesNotExist", values: [] }] })];
  const picks = Array.from({ length: 400 }, () =>
    nameOf(world.decide(allocate, ask({ selectors, scheduling: "Distributed" }))),
  );
  expect([...new Set(picks)].sort()).toEqual(["s0", "s1", "s2", "s3"]);
  for (const name of new Set(picks)) expect(picks.filter((pick) => pick === name).length).toBeGreaterThan(70);
});

test("Packed spreads only under contention, and then keeps to the fullest nodes", () => {
  const world = new World().given(...many(30, (n) => ({ node: n < 20 ? "full" : "spare" })));
  const picks = (fields, attempt) =>
    new Set(Array.from({ length: 60 }, () => nameOf(world.decide(allocate, ask(fields), attempt))));
  expect([...picks({}, 0), ...picks({}, 1)]).toEqual(["s0", "s0"]);
  expect(picks({}, 2).size).toBeGreaterThan(20);
  const spread = [...picks({ spread: 8 }, 0)];
  expect(spread.length).toBeGreaterThan(10);
  expect(new Set(spread.map((name) => world.server(name).placement.nodeName))).toEqual(new Set(["full"]));
});

const MAX = "9223372036854775807";
const seats = (count, capacity = 10) => ({ counters: { seats: { count: String(count), capacity: String(capacity) } } });
const players = (values, capacity = 3) => ({ lists: { players: { capacity: String(capacity), values } } });
const increment = (amount) => ({ counters: { seats: { action: "Increment", amount } } });

test.each([
  [
    "an increment to the last digit",
    seats("9223372036854775805", MAX),
    increment("1"),
    seats("9223372036854775806", MAX),
    true,
  ],
  ["an increment past int64", seats(5, MAX), increment(MAX), seats(MAX, MAX), false],
  ["a decrement below 0", seats(2), { counters: { seats: { action: "Decrement", amount: "3" } } }, seats(0), false],
  [
    "capacity first",
    seats(9),
    { counters: { seats: { capacity: "4", action: "Decrement", amount: "1" } } },
    seats(3, 4),
    false,
  ],
  [
    "room made by the request",
    seats(10),
    { counters: { seats: { capacity: "11", action: "Increment", amount: "1" } } },
    seats(11, 11),
    true,
  ],
  ["a cut tail", players(["a", "b"]), { lists: { players: { capacity: "1" } } }, players(["a"], 1), false],
  [
    "duplicates and absent values",
    players(["a"], 2),
    { lists: { players: { addValues: ["a", "b", "b"], deleteValues: ["z"] } } },
    players(["a", "b"], 2),
    true,
  ],
  [
    "a delete frees no room",
    players(["a"], 1),
    { lists: { players: { addValues: ["b"], deleteValues: ["a"] } } },
    players([], 1),
    false,
  ],
  [
    "a list over its capacity",
    players(["a", "b", "c"], 1),
    { lists: { players: { deleteValues: ["a"] } } },
    players(["b", "c"], 1),
    true,
  ],
])("actions: %s", (_name, spec, actions, after, isWhole) => {
  const world = new World().given(readyServer("a", { spec }));
  expect(nameOf(world.decide(allocate, ask({ ...actions, allOrNothing: true })))).toBe(isWhole ? "a" : "noCapacity");
  expect(take(world, actions)).toBe("a");
  expect(world.server("a")).toMatchObject(after);
});

test("a skipped step is logged without list values, and the other steps are carried out", () => {
  const world = new World().given(readyServer("a", { spec: { ...seats(1), ...players([]) } }));
  const actions = {
    counters: { seats: { action: "Add\n", amount: "1", capacity: "5" }, constructor: { capacity: "1" } },
    lists: { players: { capacity: "1001", addValues: ["secret"] }, absent: { addValues: ["secret"] } },
  };
  expect(take(world, { ...actions, allOrNothing: true })).toBe("noCapacity");
  const skipped = [
    { kind: "Counter", message: 'counter "constructor": the server has none of that name' },
    { kind: "Counter", message: 'counter "seats": "Add?" is neither Increment nor Decrement' },
    { kind: "List", message: 'list "absent": the server has none of that name' },
    { kind: "List", message: 'list "players": a capacity of 1001 is above 1000' },
  ];
  expect(world.run(allocate, ask(actions)).events).toEqual([
    { type: "Allocated", ...on("a"), via: "allocator", skipped },
    { type: "CounterChanged", ...on("a"), name: "seats", count: "1", capacity: "5" },
    { type: "ListChanged", ...on("a"), name: "players", capacity: "3", removed: [], added: ["secret"] },
  ]);
});

test("a claim time-out is set on a Ready server, never on a re-allocation", () => {
  const world = new World().given(readyServer("a"));
  const input = ask({ selectors: [selector({ state: "Allocated" }), selector()], claimWithinMs: 5_000 });
  expect([1, 2].map(() => world.run(allocate, input).events[0].claimWithinMs)).toEqual([5_000, undefined]);
});

test("requests that can share a server meet on one, however contended", () => {
  const world = new World().given(...many(20, () => ({ spec: seats(0, 2) })));
  const selectors = ["Allocated", "Ready"].map((state) =>
    selector({ state, counters: { seats: { minAvailable: "1" } } }),
  );
  const input = ask({ selectors, ...increment("1"), spread: 64 });
  const taken = Array.from({ length: 4 }, () => {
    const winner = world.decide(allocate, input, 3);
    const loser = world.decide(allocate, input, 3);
    expect([world.land(winner.commit), world.land(loser.commit)]).toEqual([true, false]);
    return nameOf(winner);
  });
  expect(taken).toEqual(["s0", "s0", "s1", "s1"]);
});

test("a refusal is explained for each selector, on one bounded line", () => {
  const world = new World();
  world.node("moved", undefined, { uid: "another" });
  const good = { ...seats(0), ...players(["secret"]) };
  const server = (name, spec, options) =>
    readyServer(name, { labels: { mode: "duel" }, spec: { ...good, ...spec }, ...options });
  world.given(
    server("reserved"),
    { type: "Reserved", ...on("reserved") },
    server("other", {}, { labels: {} }),
    server("full", seats(10)),
    server("empty", players([])),
    server("lost", {}, { node: "moved" }),
    server("tight", seats(9)),
  );
  const filters = { counters: { seats: { minAvailable: "1" } }, lists: { players: { containsValue: "secret" } } };
  const selectors = [selector({ state: "Allocated" }), selector({ matchLabels: { mode: "duel" }, ...filters })];
  const input = ask({ selectors, ...increment("2"), allOrNothing: true });
  expect(take(world, input)).toBe("noCapacity");
  expect(explainNoCapacity(world.state, input)).toBe(
    "of 6 servers, selector 1 (Allocated) lost 6 at state; selector 2 (Ready) lost 1 at state, 1 at labels, " +
      '1 at counter "seats", 1 at list "players", 1 at address or pod standing, 1 at all-or-nothing',
  );
  const long = selector({ counters: { ["\né".repeat(5_000)]: {} } });
  const line = explainNoCapacity(world.state, ask({ selectors: Array(256).fill(long) }));
  expect(line).toMatch(/^[ -~]+; 248 more not shown$/);
  expect(line.length).toBeLessThanOrEqual(MAX_EXPLANATION_LENGTH);
  expect(explainNoCapacity(world.state, ask({ namespace: "typo" }))).toBe('namespace "typo" has no servers');
});

test("among the few servers with room, the name decides, not the room", () => {
  const counts = [10, 7, 9, 8, 10, 10, 10, 10];
  const world = new World().given(...many(counts.length, (n) => ({ spec: seats(counts[n]) })));
  expect(take(world, { selectors: [selector({ counters: { seats: { minAvailable: "1" } } })] })).toBe("s1");
});
