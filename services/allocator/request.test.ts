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
])("invalid: %s", (text, json) => {
  expect(() => read(json)).toThrow(refusal(422, text));
});

test.each([
  ["gameServerSelectors[0].counters", selecting({ counters: { rooms: {} } })],
  ["requiredGameServerSelector.lists", { requiredGameServerSelector: { lists: { players: {} } } }],
  ["priorities", { priorities: [{ key: "rooms" }] }],
  ["counters", { counters: { rooms: { capacity: 1 } } }],
  ["lists", { lists: { players: { addValues: ["p"] } } }],
  ["multiClusterSetting", { multiClusterSetting: { enabled: true } }],
])("unsupported, and never ignored: %s", (text, json) => {
  expect(() => read(json)).toThrow(refusal(12, text));
});
