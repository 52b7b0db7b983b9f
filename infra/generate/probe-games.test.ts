import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { probeGamesSource } from "./probe-games.ts";

test("the names of probes are gamedig's (node dist/infra/generate/probe-games.js renews them)", () => {
  const committed = readFileSync(new URL("../../shared/agones/probe-games.ts", import.meta.url), "utf8");
  expect(committed).toBe(probeGamesSource());
});
