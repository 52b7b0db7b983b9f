// The rule, held to the contract read literally: no index, and no code shared with it.
import fc from "fast-check";
import { expect, test } from "vitest";
import { State } from "../../../shared/domain/state.ts";
import { decide } from "../../../shared/log/decide.ts";
import { Random } from "../../../shared/support/random.ts";
import { readyServer, World } from "../../../test/support/world.ts";
import { allocate } from "./allocate.ts";
import { explainNoCapacity } from "./explain-no-capacity.ts";
import { scanForShortlist } from "./scan.ts";
import { StepBudget } from "./step-budget.ts";

const why = { reason: "Test", message: "test" };
const FATES = {
  allocated: (entity) => ({ type: "Allocated", entity, via: "sdk" }),
  reserved: (entity) => ({ type: "Reserved", entity }),
  relabelled: (entity) => ({ type: "MetadataChanged", entity, labels: { a: "2", b: null } }),
  counted: (entity) => ({ type: "CounterChanged", entity, name: "x", count: "2", capacity: "3" }),
  unhealthy: (entity) => ({ type: "MarkedUnhealthy", entity, ...why }),
  shutdown: (entity) => ({ type: "ShutdownRequested", entity, ...why }),
  deleting: (entity) => ({ type: "GameServerDeletionRequested", entity, ...why }),
  exited: (entity) => ({ type: "ContainerExited", entity, podUid: `pod-${entity}`, version: "2", exitCode: 1 }),
};
const USUAL = "203.0.113.1";
const OTHER = "203.0.113.2";
const NODES = {
  sound: [{ ExternalIP: USUAL }],
  cordoned: [{ ExternalIP: USUAL }, { unschedulable: true }],
  missing: [{ InternalIP: "10.0.0.1" }, { unschedulable: true }],
  changed: [{ ExternalIP: OTHER }],
  replaced: [{ ExternalIP: USUAL }, { uid: "another" }],
};

/** Lower is better; undefined is never. */
function eligibility(state, { placement, pod, state: serverState }) {
  const node = state.nodeNamed(placement.nodeName);
  const external = node.addresses.find(({ type }) => type === "ExternalIP");
  if (pod.exit || node.uid !== placement.nodeUid) return undefined;
  if (!external) return 2;
  if (external.address !== placement.advertised.address) return undefined;
  return node.unschedulable && serverState === "Ready" ? 1 : 0;
}

function act(server, input) {
  const counters = structuredClone(server.counters);
  const lists = structuredClone(server.lists);
  let whole = true;
  for (const [name, { action, amount, capacity }] of Object.entries(input.counters)) {
    const counter = counters[name];
    if (!counter || action === "Double") whole = false;
    if (!counter) continue;
    counter.capacity = capacity ?? counter.capacity;
    for (const step of [0n, { Increment: BigInt(amount), Decrement: -BigInt(amount) }[action] ?? 0n]) {
      const wanted = BigInt(counter.count) + step;
      counter.count = wanted > BigInt(counter.capacity) ? counter.capacity : String(wanted < 0n ? 0n : wanted);
      if (counter.count !== String(wanted)) whole = false;
    }
  }
  for (const [name, { capacity, addValues, deleteValues }] of Object.entries(input.lists)) {
    const list = lists[name];
    if (!list || capacity === "1001") whole = false;
    if (!list) continue;
    if (capacity !== undefined && capacity !== "1001") list.capacity = capacity;
    if (list.values.splice(Number(list.capacity)).length > 0) whole = false;
    for (const value of addValues) {
      if (list.values.includes(value)) continue;
      if (list.values.length < Number(list.capacity)) list.values.push(value);
      else whole = false;
    }
    list.values = list.values.filter((value) => !deleteValues.includes(value));
  }
  return { after: { counters, lists }, whole };
}

function room(server, { type, key }) {
  const gauge = server[type === "Counter" ? "counters" : "lists"][key];
  return gauge && BigInt(gauge.capacity) - BigInt(gauge.count ?? gauge.values.length);
}

const within = (value, min = 0, max = value) => value !== undefined && value >= BigInt(min) && value <= BigInt(max);

/** The first filter that the server fails. */
function fallsAt(state, server, wanted, input) {
  const { labels, counters, lists } = server;
  const holds = ({ key, operator, values }) => {
    const exists = key in labels;
    const listed = values.includes(labels[key]);
    return { In: listed, NotIn: !listed, Exists: exists, DoesNotExist: !exists }[operator];
  };
  if (server.state !== wanted.state || server.deletionMs !== undefined) return "state";
  if (Object.entries(wanted.matchLabels).some(([key, value]) => labels[key] !== value)) return "labels";
  if (!wanted.matchExpressions.every(holds)) return "labels";
  for (const [key, filter] of Object.entries(wanted.counters).sort()) {
    const hasRoom = within(room(server, { type: "Counter", key }), filter.minAvailable, filter.maxAvailable);
    if (!hasRoom || !within(BigInt(counters[key].count), filter.minCount, filter.maxCount)) return `counter "${key}"`;
  }
  for (const [key, { minAvailable, maxAvailable, containsValue }] of Object.entries(wanted.lists).sort()) {
    const hasRoom = within(room(server, { type: "List", key }), minAvailable, maxAvailable);
    if (!hasRoom || (containsValue && !lists[key].values.includes(containsValue))) return `list "${key}"`;
  }
  if (eligibility(state, server) === undefined) return "address or pod standing";
  return input.allOrNothing && !act(server, input).whole ? "all-or-nothing" : undefined;
}

const serversIn = (state, namespace) => [...state.all("gs")].filter((server) => server.namespace === namespace);

/** Every server that may be taken. */
function reference(state, input) {
  const { namespace, selectors, scheduling, priorities, spread } = input;
  const present = [...state.all("gs")].filter((server) => server.deletionMs === undefined);
  const load = ({ placement }, wanted) =>
    present.filter((other) => other.placement.nodeName === placement.nodeName && other.state === wanted).length;
  const byLoad = (a, b) => load(b, "Allocated") - load(a, "Allocated") || load(b, "Ready") - load(a, "Ready");
  const byPriority = (a, b) =>
    priorities
      .map((priority) => {
        const left = room(a, priority);
        const right = room(b, priority);
        if (left === undefined || right === undefined) return Number(left === undefined) - Number(right === undefined);
        return Number(priority.order === "Ascending" ? left - right : right - left);
      })
      .find((order) => order !== 0) ?? 0;
  const matches = selectors
    .map((wanted) => serversIn(state, namespace).filter((server) => !fallsAt(state, server, wanted, input)))
    .find((servers) => servers.length > 0);
  if (!matches) return [];
  const soundest = matches
    .filter((server) => matches.every((other) => eligibility(state, server) <= eligibility(state, other)))
    .sort((a, b) => (scheduling === "Packed" && byLoad(a, b)) || byPriority(a, b) || (a.name < b.name ? -1 : 1));
  if (scheduling === "Distributed" && priorities.length === 0) return soundest;
  const spreads = spread && selectors.every((wanted) => wanted.state === "Ready");
  return spreads ? soundest.filter((server) => byPriority(server, soundest[0]) === 0) : [soundest[0]];
}

function expectExplained(state, input) {
  const servers = serversIn(state, input.namespace);
  if (servers.length === 0) return;
  const told = explainNoCapacity(state, input).split("; ");
  for (const [n, wanted] of input.selectors.entries()) {
    const fallen = servers.map((server) => fallsAt(state, server, wanted, input));
    const counts = [...new Set(fallen)].map((name) => `${fallen.filter((at) => at === name).length} at ${name}`);
    expect(told[n].split(" lost ")[1].split(", ").sort()).toEqual(counts.sort());
  }
}

const { constantFrom: among } = fc;
const record = (fields, requiredKeys) => fc.record(fields, { requiredKeys, noNullPrototype: true });
const map = (key, item, maxKeys) => fc.dictionary(key, item, { maxKeys, noNullPrototype: true });
const some = (item, maxLength, minLength = 0) => fc.array(item, { minLength, maxLength, size: "max" });
const seldom = (item, usual) => fc.oneof({ arbitrary: fc.constant(usual), weight: 2 }, item);

const key = among("a", "b");
const value = among("", "1", "2");
const name = among("x", "x", "y");
const player = among("p", "q", "r");
const small = among("1", "2", "3");
const node = among("n1", "n1", "n1", "n2", "n3");
const namespace = seldom(among("default", "other"), "default");
const counter = record({ count: among("0", "1", "2", "3"), capacity: among("3", "4", "9223372036854775807") });
const list = record({ capacity: among("2", "3"), values: fc.uniqueArray(player, { maxLength: 2 }) });
const server = record({
  namespace,
  node,
  address: seldom(among(USUAL, OTHER), USUAL),
  labels: map(key, value, 2),
  spec: record({ counters: record({ x: counter, y: counter }, ["x"]), lists: record({ x: list, y: list }, []) }),
  fate: among(undefined, undefined, "allocated"),
});
const expression = fc.oneof(
  record({ key, operator: among("In", "NotIn"), values: some(value, 3, 1) }),
  record({ key, operator: among("Exists", "DoesNotExist"), values: fc.constant([]) }),
);
const available = { minAvailable: among("1", "2"), maxAvailable: among("2", "3") };
const selector = record({
  state: among("Ready", "Ready", "Allocated"),
  matchLabels: seldom(map(key, value, 2), {}),
  matchExpressions: seldom(some(expression, 2), []),
  counters: map(name, record({ ...available, minCount: among("1", "2"), maxCount: small }, []), 2),
  lists: seldom(map(name, record({ ...available, containsValue: player }, []), 2), {}),
});
const counterAction = {
  action: among("Increment", "Increment", "Decrement", "Double"),
  amount: small,
  capacity: small,
};
const listAction = { addValues: some(player, 3), deleteValues: some(player, 1), capacity: among("1", "3", "1001") };
const request = record({
  namespace,
  selectors: some(selector, 3, 1),
  scheduling: among("Packed", "Distributed"),
  priorities: some(record({ type: among("Counter", "List"), key: name, order: among("Ascending", "Descending") }), 2),
  labels: seldom(map(key, value, 1), undefined),
  counters: map(name, record(counterAction, ["action", "amount"]), 2),
  lists: seldom(map(name, record(listAction, ["addValues", "deleteValues"]), 2), {}),
  allOrNothing: fc.boolean(),
  spread: seldom(fc.constant(2), undefined),
});
const step = record({
  input: request,
  report: seldom(fc.tuple(node, seldom(among(...Object.keys(NODES)), "cordoned")), undefined),
  befalls: seldom(fc.tuple(fc.nat(), among(...Object.keys(FATES))), undefined),
});

test("picks, scans, actions and explanations agree with a plain reference, whatever order the index was built in", () => {
  const resultCounts = { allocated: 0, noCapacity: 0 };
  const agrees = (servers, steps) => {
    const world = new World();
    const keys = servers.map(({ namespace }, n) => `gs/${namespace}/s${n}`);
    for (const name of ["n1", "n2", "n3"]) world.node(name);
    world.given(
      ...servers.map((options, n) => readyServer(`s${n}`, options).concat(FATES[options.fate]?.(keys[n]) ?? [])),
    );
    for (const { input, report, befalls } of steps) {
      if (report) world.node(report[0], ...NODES[report[1]]);
      if (befalls) world.given(FATES[befalls[1]](keys[befalls[0] % keys.length]));
      const expected = reference(world.state, input);
      const { commit, result } = world.decide(allocate, input);
      resultCounts[result.is] += 1;
      const { among = [] } = scanForShortlist(world.state, input, new Random("seed"), new StepBudget()).next().value;
      const allowed = expected.length > 0 ? expected.map(({ key }) => key) : [undefined];
      expect(allowed).toContain(among[0]);
      expect(allowed).toContain(world.decide(allocate, { ...input, among }).result.server);
      if (expected.length === 0) {
        expect(result).toEqual({ is: "noCapacity" });
        expectExplained(world.state, input);
        continue;
      }
      expect(expected.map(({ key }) => key)).toContain(result.server);
      const reloaded = new State("reloaded");
      for (const entity of [...world.state.entities()].reverse()) reloaded.put(entity.key, entity);
      expect(decide(reloaded, allocate, JSON.parse(JSON.stringify(input)), commit).commit.events).toEqual(
        commit.events,
      );
      const { after } = act(world.state.server(result.server), input);
      expect(world.land(commit)).toBe(true);
      const { counters, lists } = world.state.server(result.server);
      expect({ counters, lists }).toEqual(after);
    }
  };
  fc.assert(fc.property(some(server, 30, 1), some(step, 24), agrees), { seed: 2, numRuns: 150 });
  expect(resultCounts.allocated).toBeGreaterThan(400);
  expect(resultCounts.noCapacity).toBeGreaterThan(200);
});
