import { expect, test } from "vitest";
import { AllocationRequestSchema } from "../../shared/protos/generated/allocation_pb.ts";
import { messageFromJson } from "../../shared/rpc/json.ts";
import { inputFor, MAX_LABELS, MAX_SELECTORS } from "./request.ts";

const read = (json) => inputFor(messageFromJson(AllocationRequestSchema, json));
const tagged = (tag) => ({ matchLabels: { tag } });
const tagsOf = (json) => read(json).selectors.map(({ matchLabels }) => matchLabels.tag);
const selecting = (selector) => ({ gameServerSelectors: [selector] });
const expression = (operator, values) => selecting({ matchExpressions: [{ key: "k", operator, values }] });
const refusal = (code, text) => expect.objectContaining({ code, message: expect.stringContaining(text) });

test("the deprecated selectors serve only when there are no others", () => {
  const preferred = { preferredGameServerSelectors: [tagged("p1"), tagged("p2")] };
  const deprecated = { ...preferred, requiredGameServerSelector: tagged("r") };
  expect(tagsOf(deprecated)).toEqual(["p1", "p2", "r"]);
  expect(tagsOf(preferred)).toEqual(["p1", "p2", undefined]);
  expect(tagsOf({ ...deprecated, ...selecting(tagged("s")) })).toEqual(["s"]);
});

test("metadata hides metaPatch even when empty", () => {
  const metaPatch = { labels: { a: "1" } };
  expect(read({ metaPatch }).labels).toEqual({ a: "1" });
  expect(read({ metaPatch, metadata: {} }).labels).toBeUndefined();
});

test("unknown keys and enum names are dropped, and an unknown operator means In", () => {
  expect(read(selecting({ gameServerState: "Allocated", players: { minAvailable: 1 } }))).toEqual(read({}));
  expect(read(selecting({ gameServerState: "ALLOCATED" })).selectors[0].state).toBe("Allocated");
  const operators = [undefined, "Near", 9, "NotIn"].map((name) => JSON.parse(JSON.stringify(expression(name, ["v"]))));
  expect(operators.map((json) => read(json).selectors[0].matchExpressions[0].operator).join()).toBe("In,In,In,NotIn");
});

const labels = Object.fromEntries(Array.from({ length: MAX_LABELS + 1 }, (_, n) => [`k${n}`, ""]));

test.each([
  ["scheduling: 7", { scheduling: 7 }],
  ["gameServerSelectors[0].gameServerState", selecting({ gameServerState: 2 })],
  ["matchExpressions[0].values: In needs a value", expression("In", [])],
  ["matchExpressions[0].values: Exists takes no values", expression("Exists", ["v"])],
  ["requiredGameServerSelector.matchLabels", { ...selecting({}), requiredGameServerSelector: tagged("a b") }],
  ["metadata.labels", { metadata: { labels: { "a b": "" } } }],
  ["metaPatch.annotations", { metaPatch: { annotations: { "": "" } } }],
  ["gameServerSelectors: has 257", { gameServerSelectors: Array(MAX_SELECTORS + 1).fill({}) }],
  ["gameServerSelectors[0]: has 257", selecting({ matchLabels: labels })],
  ["metadata.labels: has 257", { metadata: { labels } }],
  ['counters["c"].minCount: must not be negative', selecting({ counters: { c: { minCount: -1 } } })],
  [
    "maxCount: is below minCount",
    selecting({ counters: { c: { minCount: "9007199254740993", maxCount: "9007199254740992" } } }),
  ],
  ['lists["l"].maxAvailable: is below', selecting({ lists: { l: { minAvailable: 2, maxAvailable: 1 } } })],
  ["priorities[0].key", { priorities: [{}] }],
  ["priorities[0].type", { priorities: [{ key: "k", type: 2 }] }],
  ["priorities[0].order", { priorities: [{ key: "k", order: 2 }] }],
  ["priorities: has 257", { priorities: Array(257).fill({ key: "k" }) }],
  ["action and amount go together", { counters: { c: { action: "Increment" } } }],
  ["action and amount go together", { counters: { c: { amount: 0 } } }],
  ['counters["c"].amount', { counters: { c: { action: "Increment", amount: -1 } } }],
  ['lists["l"].capacity', { lists: { l: { capacity: -1 } } }],
  ["addValues: has 10001", { lists: { l: { addValues: Array(10_001).fill("v") } } }],
])("invalid: %s", (text, json) => {
  expect(() => read(json)).toThrow(refusal(422, text));
});

test("filters, priorities and actions keep every digit, and a bound of 0 is dropped", () => {
  const most = "9223372036854775807";
  const actions = {
    counters: { rooms: { action: "Increment", amount: most, capacity: "0" } },
    lists: { players: { capacity: "0", addValues: ["a"], deleteValues: ["b"] } },
  };
  const lists = { players: { containsValue: "p", maxAvailable: "2" } };
  const filters = selecting({ counters: { rooms: { minCount: most, maxCount: 0 } }, lists });
  expect(
    read({ ...filters, ...actions, priorities: [{ key: "rooms" }], multiClusterSetting: { enabled: true } }),
  ).toEqual({
    namespace: "",
    scheduling: "Packed",
    selectors: [{ ...read({}).selectors[0], counters: { rooms: { minCount: most } }, lists }],
    priorities: [{ type: "Counter", key: "rooms", order: "Ascending" }],
    ...actions,
  });
});
