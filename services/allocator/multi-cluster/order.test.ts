import fc from "fast-check";
import { expect, test } from "vitest";
import { Random } from "../../../shared/support/random.ts";
import { clusterOf, orderClusters } from "./order.ts";

const policy = (clusterName, priority, weight) => ({
  spec: { priority, weight: String(weight), connectionInfo: { clusterName, namespace: "default" } },
});
const order = (policies, seed) => orderClusters(policies, new Random(String(seed)));

test("each cluster comes once, at the lowest priority at which its mean weight is not 0", () => {
  const row = fc.tuple(
    fc.constantFrom("a", "b", "c", "d", "", undefined),
    fc.nat(3),
    fc.constantFrom(0n, 1n, 2n, 100n, 2n ** 63n - 1n),
  );
  const holds = (rows, seed) => {
    const policies = rows.sort((a, b) => a[1] - b[1]).map((fields) => policy(...fields));
    const expected = {};
    for (const one of policies) {
      const same = policies.filter(
        (other) => clusterOf(other) === clusterOf(one) && other.spec.priority === one.spec.priority,
      );
      const total = same.reduce((sum, { spec }) => sum + BigInt(spec.weight), 0n);
      if (total >= same.length) expected[clusterOf(one)] ??= one.spec.priority;
    }
    const ordered = order(policies, seed).map((one) => [clusterOf(one), one.spec.priority]);
    expect(ordered.toSorted()).toEqual(Object.entries(expected).sort());
    expect(ordered).toEqual(ordered.toSorted((a, b) => a[1] - b[1]));
    expect(order(policies, seed)).toEqual(order(policies, seed));
  };
  fc.assert(fc.property(fc.array(row, { maxLength: 12 }), fc.nat(), holds), { seed: 5, numRuns: 300 });
});

test.each([1n, 2n ** 60n])("clusters are drawn by mean weight, without replacement (unit %s)", (unit) => {
  const policies = [
    ["a", 1n],
    ["b", 2n],
    ["b", 4n],
    ["c", 6n],
  ].map(([name, weight]) => policy(name, 0, weight * unit));
  const orders = Array.from({ length: 2_000 }, (_, seed) => order(policies, seed).map(clusterOf).join(""));
  const share = (start) => orders.filter((text) => text.startsWith(start)).length / orders.length;
  for (const [start, chance] of Object.entries({ a: 0.1, b: 0.3, c: 0.6, cb: 0.45, ca: 0.15 })) {
    expect(Math.abs(share(start) - chance)).toBeLessThan(0.03);
  }
});
