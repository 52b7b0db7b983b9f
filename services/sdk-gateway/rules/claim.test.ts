import { expect, test } from "vitest";
import { readyServer, typesOf, World } from "../../../test/support/world.ts";
import { expireClaim } from "./claim.ts";

const entity = "gs/default/game";
const allocated = { type: "Allocated", entity, via: "allocator", claimWithinMs: 1_000 };

test.each([
  ["watched in full", [], 1_000, ["ShutdownRequested"]],
  ["watched for less", [], 999, []],
  ["confirmed", [{ type: "Allocated", entity, via: "sdk" }], 1_000, []],
  ["of an earlier allocation", [{ type: "Readied", entity }, allocated], 1_000, []],
])("a claim that is %s", (_name, since, watchedMs, expected) => {
  const world = new World().given(readyServer("game"), allocated, ...since);
  const input = { server: { key: entity, uid: "uid-game" }, allocations: 1, watchedMs };
  expect(typesOf(world.run(expireClaim, input).events)).toEqual(expected);
});
