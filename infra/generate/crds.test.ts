import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { crdFiles } from "./crds.ts";

const FOLDER = new URL("../helm/matchyard/files/crds/", import.meta.url);

test("the chart's CRDs are what the schemas give (node dist/infra/generate/crds.js renews them)", () => {
  const committed = readdirSync(FOLDER).map((name) => [name, readFileSync(new URL(name, FOLDER), "utf8")]);
  expect(Object.fromEntries(committed)).toEqual(crdFiles());
});

test("together they fit the annotation of kubectl apply, and so leave room in a Helm release", () => {
  expect(Object.values(crdFiles()).join("").length).toBeLessThan(256 * 1024);
});
