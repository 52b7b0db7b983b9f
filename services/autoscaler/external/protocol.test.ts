import { expect, test } from "vitest";
import { applyManifests } from "../../../shared/domain/apply.ts";
import { MAX_INT64 } from "../../../shared/support/int64.ts";
import { parseJson } from "../../../shared/support/json.ts";
import { fleetManifest, readObjects } from "../../../test/support/manifests.ts";
import { templateSpec, World } from "../../../test/support/world.ts";
import { fleetController } from "../../fleet/rules/fleet.ts";
import { parseAnswer, reviewOf, urlOf } from "./protocol.ts";

test.each([
  [{ url: "http://a.test/x?y=1" }, "http://a.test/x?y=1"],
  [{ service: { name: "hook" } }, "http://hook.default.svc:8000/"],
  [{ service: { name: "hook", namespace: "ops", path: "scale", port: 81 } }, "http://hook.ops.svc:81/scale"],
  [{ service: { name: "hook", path: "/a/b?c" }, caBundle: "eA==" }, "https://hook.default.svc:8000/a/b%3Fc"],
])("%j is at %s", (endpoint, url) => expect(urlOf(endpoint)).toBe(url));

test("the request holds the fleet's whole status, exactly, and no empty map", () => {
  const world = new World();
  const spec = templateSpec({ counters: { big: { count: MAX_INT64 - 1n, capacity: MAX_INT64 } } });
  world.run(applyManifests, readObjects([fleetManifest({ replicas: 1, template: { spec } })]));
  world.settle(fleetController);
  const fleet = world.state.fleet("fleet/default/arena");
  const big = { count: MAX_INT64 - 1n, capacity: MAX_INT64, allocatedCount: 0, allocatedCapacity: 0 };
  const counts = { replicas: 1, readyReplicas: 0, reservedReplicas: 0, allocatedReplicas: 0, allocations: 0 };
  const status = { ...counts, counters: { big } };
  expect(parseJson(reviewOf(world.state, fleet, "u"))).toEqual({
    request: { uid: "u", name: "arena", namespace: "default", status, annotations: fleet.annotations },
    response: null,
  });
});

test.each([
  ['{"scale":true,"replicas":8,"uid":"other"}', { replicas: 8 }],
  ['{"Scale":true,"Replicas":100}', { replicas: 100 }],
  ['{"scale":true}', { replicas: 0 }],
  ['{"scale":false,"replicas":8}', {}],
  ["{}", {}],
])("the response %s is read as %j", (text, answer) => expect(parseAnswer(`{"response":${text}}`, 100)).toEqual(answer));

test.each([
  ["null", "no response"],
  ["[]", "no response"],
  ["oops", "not valid JSON"],
  ['{"scale":"true"}', "neither true nor false"],
  ['{"scale":true,"replicas":-1}', "negative"],
  ['{"scale":true,"replicas":1.5}', "whole number"],
  ['{"scale":true,"replicas":"3"}', "whole number"],
  ['{"scale":true,"replicas":101}', "maxAnswer"],
  ['{"scale":true,"replicas":99999999999999999999}', "maxAnswer"],
])("the response %s is an error", (text, cause) => {
  expect(parseAnswer(`{"response":${text}}`, 100)).toEqual({ error: expect.stringContaining(cause) });
});
