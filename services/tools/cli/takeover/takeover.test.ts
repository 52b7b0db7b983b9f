import { expect, test } from "vitest";
import { fleet, found, object, server, set } from "../../../../test/support/agones-objects.ts";
import { authority } from "../../../../test/support/certificates.ts";
import { dryRunAdoption, findDifferences } from "./assessment.ts";
import { adviceOnValues } from "./values.ts";

const scaler = (name, policy) => object("FleetAutoscaler", name, { fleetName: "duel", policy });
const buffer = { type: "Buffer", buffer: { bufferSize: 4, minReplicas: 4, maxReplicas: 9 } };

test("the dry run names what would not be adopted, in whatever order the objects come", () => {
  const objects = [fleet(1), server("a", "Ready"), server("b", "Dancing"), set("duel-a", 1)];
  const { state, notAdopted } = dryRunAdoption(objects.map(found));
  expect(notAdopted).toEqual([{ object: "gs/default/b", cause: expect.stringContaining("status.state") }]);
  expect(state.server("gs/default/a").owner.key).toBe("gss/default/duel-a");
});

test("only the differences that a cluster would meet are listed", async () => {
  const [known, unknown] = await Promise.all([authority(), authority("other")]);
  const clientCas = {
    "ca.crt": known.cert,
    "a.crt": (await known.issue()).cert,
    "b.crt": (await unknown.issue()).cert,
  };
  const objects = [
    fleet(1),
    set("duel-a", 1),
    server("a", "Ready"),
    scaler("first", buffer),
    scaler("second", { type: "Chain", chain: [] }),
  ].map(found);
  const nodes = [
    { metadata: { name: "node-1" }, spec: { unschedulable: true } },
    { metadata: { name: "win", labels: { "kubernetes.io/os": "windows" } } },
  ];
  const differences = findDifferences(dryRunAdoption(objects).state, { objects, nodes, clientCas });
  const row = (words, name) => ({ difference: expect.stringContaining(words), objects: [name] });
  expect(differences).toEqual([
    row("gameservers.namespaces", "default"),
    row("Agones's sidecar", "gs/default/a"),
    row("desiredReplicas", "fleet/default/duel"),
    row("only the older", "fas/default/second"),
    row("cordoned", "gs/default/a"),
    row("client certificate", "b.crt"),
    row("Windows", "win"),
    row("never scaled", "fas/default/second"),
  ]);
  expect(findDifferences(dryRunAdoption([]).state, { objects: [], nodes: [], clientCas: {} })).toEqual([]);
});

test("each value that is set gets advice, and none is quoted", () => {
  const advice = adviceOnValues({
    gameservers: { namespaces: ["games"] },
    agones: {
      allocator: { tlsKey: "private", nodeSelector: { pool: "private" } },
      controller: { numWorkers: 5 },
      image: { tag: "1.60.0", sdk: { cpuRequest: "10m" } },
    },
  });
  expect(Object.fromEntries(advice.map(({ key, advice }) => [key, advice]))).toEqual({
    "gameservers.namespaces": "copy it",
    "agones.allocator.tlsKey": expect.stringContaining("not needed"),
    "agones.allocator.nodeSelector": "services.allocator.nodeSelector",
    "agones.controller.numWorkers": "Matchyard has no such value",
    "agones.image.tag": expect.stringContaining("not needed"),
    "agones.image.sdk.cpuRequest": "copy it",
  });
  expect(JSON.stringify(advice)).not.toContain("private");
});
