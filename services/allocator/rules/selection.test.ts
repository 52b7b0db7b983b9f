import { expect, test } from "vitest";
import { readyServer, World } from "../../../test/support/world.ts";
import { allocate } from "./allocate.ts";

test("the fullest node with a match is taken, however many fuller ones have none", () => {
  const world = new World();
  const loads = { a: 1, b: 9, c: 3, d: 8, e: 2, f: 7, g: 3, h: 6, i: 5 };
  for (const [node, load] of Object.entries(loads)) {
    world.node(node);
    world.given(...Array.from({ length: load }, (_, n) => readyServer(`${node}${n}`, { node, labels: { node } })));
  }
  const pickBut = (...values) => {
    // No index answers NotIn, so the search has to pass those nodes.
    const selector = {
      state: "Ready",
      matchLabels: {},
      matchExpressions: [{ key: "node", operator: "NotIn", values }],
    };
    const { result } = world.decide(allocate, { namespace: "default", scheduling: "Packed", selectors: [selector] });
    return world.state.server(result.server).placement.nodeName;
  };
  const order = [];
  while (order.length < Object.keys(loads).length) order.push(pickBut("none", ...order));
  expect(order.join("")).toBe("bdfhicgea");
});
