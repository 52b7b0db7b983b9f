import { fromJson } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { AllocationRequestSchema } from "../../shared/protos/generated/allocation_pb.ts";
import { DEFAULT_SETTINGS } from "../../shared/settings/settings.ts";
import { keyUseFor } from "./keys.ts";

function digestOf(policyExpressions, enabled = true) {
  const request = fromJson(AllocationRequestSchema, { namespace: "default", multiClusterSetting: { enabled } });
  return keyUseFor({ request, options: { idempotencyKey: "k" }, policyExpressions }, DEFAULT_SETTINGS).request;
}

const region = (...values) => ({ key: "region", operator: "In", values });
const paid = { key: "paid", operator: "Exists", values: [] };

test("the expressions that choose policies are part of a request's meaning, in any order", () => {
  const different = [[], [region("eu")], [region("us")], [region("eu"), paid]].map((given) => digestOf(given));
  expect(new Set(different).size).toBe(4);
  expect(digestOf([region("eu", "us"), paid])).toBe(digestOf([paid, region("us", "eu")]));
  expect(digestOf([])).toBe(digestOf(undefined));
  expect(digestOf([paid], false)).toBe(digestOf([], false));
});
