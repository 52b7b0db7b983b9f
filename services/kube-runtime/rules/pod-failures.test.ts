import { expect, test } from "vitest";
import { adopted, server, set } from "../../../test/support/agones-objects.ts";
import { isRefusal, observePodMissing } from "./pod-failures.ts";

test("an adopted server whose pod is missing is ended, but one that had none yet is left to get ours", () => {
  const world = adopted(set("duel-a", 2), server("a", "Ready"), server("b", "Creating"));
  for (const name of ["a", "b"]) world.run(observePodMissing, { key: `gs/default/${name}`, uid: `uid-${name}` });
  expect([world.server("a").state, world.server("b").state]).toEqual(["Unhealthy", "Creating"]);
});

test.each([
  [422, 'Pod "a" is invalid', true],
  [403, 'pods "a" is forbidden: exceeded quota: q', true],
  [403, 'pods "a" is forbidden: error looking up service account n/s: serviceaccount "s" not found', false],
  [403, 'pods "a" is forbidden: status unknown for quota: q', false],
  [429, "too many requests", false],
  [500, "failed calling webhook", false],
  [0, "no answer", false],
])("%i %s is a refusal: %s", (status, message, expected) => {
  expect(isRefusal({ status, message })).toBe(expected);
});
