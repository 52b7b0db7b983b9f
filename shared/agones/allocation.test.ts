import { expect, test } from "vitest";
import { allocationRequest, allocationResult, checkAllocation } from "./allocation.ts";
import { describeCause } from "./metadata.ts";

const object = (spec, metadata) => ({
  apiVersion: "allocation.agones.dev/v1",
  kind: "GameServerAllocation",
  metadata,
  spec,
});
const ANY = { matchLabels: {}, matchExpressions: [], gameServerState: "READY" };

test("an object becomes the REST request, with the deprecated selectors in order and no player filter", () => {
  const spec = {
    preferred: [{ gameServerState: "Allocated", matchLabels: null }],
    required: { matchLabels: { game: "duel" }, players: { minAvailable: 1 } },
    metadata: { labels: { mode: "ranked" } },
    counters: { rooms: { capacity: 2n ** 63n - 1n } },
  };
  expect(allocationRequest(checkAllocation(object(spec), "arena").allocation)).toEqual({
    namespace: "arena",
    gameServerSelectors: [
      { ...ANY, gameServerState: "ALLOCATED" },
      { ...ANY, matchLabels: { game: "duel" } },
    ],
    scheduling: "Packed",
    metadata: spec.metadata,
    counters: spec.counters,
  });
  expect(allocationRequest(checkAllocation(object(null, { namespace: "own" }), "arena").allocation)).toEqual({
    namespace: "own",
    gameServerSelectors: [ANY],
    scheduling: "Packed",
  });
});

test.each([
  ['did you mean "matchLabels"', { selectors: [{ matchLabel: { a: "b" } }] }],
  ["spec.selectors[0].gameServerState", { selectors: [{ gameServerState: "Reserved" }] }],
  ["spec.required.matchExpressions[0].values", { required: { matchExpressions: [{ key: "k", operator: "In" }] } }],
  ["maxCount: is below minCount", { preferred: [{ counters: { rooms: { minCount: 3, maxCount: 2 } } }] }],
  ["action and amount go together", { counters: { rooms: { action: "Increment" } } }],
  ["capacity", { lists: { players: { capacity: -1 } } }],
  ["spec.metadata.labels", { metadata: { labels: { mode: "two words" } } }],
  // Dropping it would widen the selector to servers that were not asked for.
  ["matchLabels", { selectors: [{ matchLabels: { fleet: null } }] }],
])("a fault is named: %s", (text, spec) => {
  expect(checkAllocation(object(spec)).causes.map(describeCause)).toEqual([expect.stringContaining(text)]);
});

test("a reply becomes the status, with exact integers and without what is empty", () => {
  const { allocation } = checkAllocation(object({}, { name: "mine" }));
  const common = { gameServerName: "a", source: "local", address: "203.0.113.1", ports: [{ name: "", port: 7000 }] };
  const counters = { rooms: { count: "1", capacity: "9223372036854775807" } };
  const result = allocationResult(
    allocation,
    { reply: { ...common, nodeName: "", addresses: [], lists: {}, counters } },
    0,
  );
  expect(result.metadata).toEqual({ name: "a", namespace: "default", creationTimestamp: "1970-01-01T00:00:00Z" });
  expect(result.status).toEqual({
    state: "Allocated",
    ...common,
    counters: { rooms: { count: 1, capacity: 2n ** 63n - 1n } },
  });
  expect(allocationResult(allocation, { state: "UnAllocated", why: "none" }, 0)).toMatchObject({
    metadata: { name: "mine", annotations: { "matchyard.dev/why-unallocated": "none" } },
    status: { state: "UnAllocated", gameServerName: "", source: "" },
  });
});
