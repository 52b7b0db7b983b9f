import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { MAX_ANNOTATION_BYTES } from "../../../shared/agones/metadata.ts";
import { State } from "../../../shared/domain/state.ts";
import { decide } from "../../../shared/log/decide.ts";
import { readyServer, World } from "../../../test/support/world.ts";
import { allocate } from "./allocate.ts";
import { offers } from "./offers.ts";

const selector = (fields = {}) => ({ state: "Ready", matchLabels: {}, matchExpressions: [], ...fields });
const ask = (fields = {}) => ({ namespace: "default", selectors: [selector()], scheduling: "Packed", ...fields });
const nameOf = ({ result }) => result.server?.split("/")[2] ?? result.is;
const take = (world, fields) => nameOf(world.run(allocate, ask(fields)));
const on = (name) => ({ entity: `gs/default/${name}` });
const pod = (entity) => ({ entity, podUid: `pod-${entity}`, version: "2" });
const why = { reason: "Test", message: "test" };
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

test("a pick among 50,000 servers looks at a few of them", () => {
  const world = new World().given(readyServer("model"));
  const [model, state] = [world.server("model"), new State("large")];
  for (let n = 0; n < 100; n++) world.node(`node-${n}`, undefined, { uid: model.placement.nodeUid });
  for (const node of world.state.all("node")) state.put(node.key, node);
  for (let n = 0; n < 50_000; n++) {
    const [key, placement] = [`gs/default/s${n}`, { ...model.placement, nodeName: `node-${n % 100}` }];
    state.put(key, {
      ...model,
      key,
      placement,
      pod: { ...model.pod, nodeName: placement.nodeName },
      labels: { fleet: n === 49_999 ? "rare" : "common" },
    });
  }
  const lookups = vi.spyOn(state, "server");
  for (const scheduling of ["Packed", "Distributed"]) {
    for (const fleet of ["common", "rare", "absent"]) {
      lookups.mockClear();
      const input = ask({ scheduling, selectors: [selector({ matchLabels: { fleet } })] });
      const { result } = decide(state, allocate, input, { id: "c", by: "test", now: 0 });
      expect(result.is).toBe(fleet === "absent" ? "noCapacity" : "allocated");
      // One for each node, and the chosen one again.
      expect(lookups.mock.calls.length).toBeLessThanOrEqual(101);
    }
  }
});

const FATES = {
  ready: () => [],
  allocated: (entity) => [{ type: "Allocated", entity, via: "sdk" }],
  reserved: (entity) => [{ type: "Reserved", entity }],
  relabelled: (entity) => [{ type: "MetadataChanged", entity, labels: { a: "2", b: null } }],
  unhealthy: (entity) => [{ type: "MarkedUnhealthy", entity, ...why }],
  shutdown: (entity) => [{ type: "ShutdownRequested", entity, ...why }],
  deleting: (entity) => [{ type: "GameServerDeletionRequested", entity, ...why }],
  exited: (entity) => [{ type: "ContainerExited", ...pod(entity), exitCode: 1 }],
};

/** The contract, read literally: every match of the first selector that has any, in Packed order. */
function reference(state, { namespace, selectors }) {
  const present = [...state.all("gs")].filter((server) => server.deletionMs === undefined);
  const load = ({ placement }, wanted) =>
    present.filter((other) => other.placement.nodeName === placement.nodeName && other.state === wanted).length;
  const holds = (labels) => (expression) => {
    const [exists, listed] = [expression.key in labels, expression.values.includes(labels[expression.key])];
    return { In: listed, NotIn: !listed, Exists: exists, DoesNotExist: !exists }[expression.operator];
  };
  const matches = selectors.map((wanted) =>
    present
      .filter((server) => server.namespace === namespace && server.state === wanted.state && !server.pod.exit)
      .filter(({ labels }) => Object.entries(wanted.matchLabels).every(([key, value]) => labels[key] === value))
      .filter(({ labels }) => wanted.matchExpressions.every(holds(labels)))
      .sort(
        (a, b) =>
          load(b, "Allocated") - load(a, "Allocated") ||
          load(b, "Ready") - load(a, "Ready") ||
          (a.name < b.name ? -1 : 1),
      ),
  );
  return (matches.find((servers) => servers.length > 0) ?? []).map((server) => server.key);
}

test("picks agree with a plain reference, whatever order the index was built in", () => {
  const [key, value] = [fc.constantFrom("a", "b"), fc.constantFrom("", "1", "2")];
  const labels = (maxKeys) => fc.dictionary(key, value, { maxKeys, noNullPrototype: true });
  const namespace = fc.constantFrom("default", "default", "default", "other");
  const server = fc.record({
    namespace,
    labels: labels(2),
    node: fc.constantFrom("n1", "n2", "n3"),
    fate: fc.oneof(fc.constant("ready"), fc.constantFrom(...Object.keys(FATES))),
  });
  const expression = fc.oneof(
    fc.record({
      key,
      operator: fc.constantFrom("In", "NotIn"),
      values: fc.array(value, { minLength: 1, maxLength: 3 }),
    }),
    fc.record({ key, operator: fc.constantFrom("Exists", "DoesNotExist"), values: fc.constant([]) }),
  );
  const wanted = fc.record({
    state: fc.constantFrom("Ready", "Ready", "Allocated"),
    matchLabels: labels(1),
    matchExpressions: fc.array(expression, { maxLength: 2 }),
  });
  const request = fc.record({
    namespace,
    selectors: fc.array(wanted, { minLength: 1, maxLength: 3 }),
    scheduling: fc.constantFrom("Packed", "Packed", "Distributed"),
    labels: labels(1),
    spread: fc.constantFrom(undefined, undefined, 2),
  });
  let allocations = 0;
  const agrees = (servers, requests) => {
    const world = new World();
    world.state.index(offers);
    for (const [n, options] of servers.entries()) {
      world.given(readyServer(`s${n}`, options), FATES[options.fate](`gs/${options.namespace}/s${n}`));
    }
    for (const input of requests) {
      const expected = reference(world.state, input);
      const { commit, result } = world.decide(allocate, input);
      if (expected.length === 0) expect(result).toEqual({ is: "noCapacity" });
      else if (input.scheduling === "Packed" && !input.spread) expect(result.server).toBe(expected[0]);
      else expect(expected).toContain(result.server);
      if (!commit) continue;
      const reloaded = new State("reloaded");
      for (const entity of [...world.state.entities()].reverse()) reloaded.put(entity.key, entity);
      expect(decide(reloaded, allocate, JSON.parse(JSON.stringify(input)), commit).result).toEqual(result);
      allocations += Number(world.land(commit));
    }
  };
  const some = (item, maxLength) => fc.array(item, { maxLength, size: "max" });
  fc.assert(fc.property(some(server, 24), some(request, 16), agrees), { seed: 2, numRuns: 150 });
  expect(allocations).toBeGreaterThan(300);
});
