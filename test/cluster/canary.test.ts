// A canary of a bad build, with the default thresholds.
import { expect, test } from "vitest";
import {
  allocateByKubectl,
  apply,
  cli,
  eventually,
  gameFleet,
  gameNamespace,
  get,
  kubectl,
  list,
  play,
  readyServers,
  run,
} from "./support.ts";

const namespace = gameNamespace();
const here = (...args) => kubectl(...args, "-n", namespace);
const fleet = () => get("fleet", "arena", "-n", namespace);
const progress = async () => (await fleet()).status.conditions.find(({ type }) => type === "Progressing");
const fleetEvents = () => list("events", "-n", namespace, "--field-selector=involvedObject.name=arena");
const rollout = (verb, ...flags) => cli("rollout", verb, "fleet/arena", "-n", namespace, ...flags);

function fleetOf(build, replicas, container = {}) {
  const manifest = gameFleet("arena", replicas, { container });
  manifest.spec.template.metadata = { labels: { build } };
  return manifest;
}

/** Resolves once the game has seen its allocation, since it could not end the match before. */
async function startMatch(build) {
  let status;
  await eventually(async () => {
    ({ status } = await allocateByKubectl(namespace, { selectors: [{ matchLabels: { build } }] }));
    return status.state;
  }).toBe("Allocated");
  await eventually(() => play(status, "GAMESERVER")).toContain('"state":"Allocated"');
  return status;
}

test("a bad build is rolled back without a write to the spec or an end to a match, and is then undone", async () => {
  await apply(namespace, fleetOf("good", 2));
  await readyServers(namespace, 2);
  const { template } = (await fleet()).spec;
  await expect(here("annotate", "fleet/arena", "matchyard.dev/canary=half")).rejects.toThrow(/must be a percentage/);
  await here("annotate", "fleet/arena", "matchyard.dev/canary=25%");

  // With one more replica, the canary takes the place of no good server.
  await apply(namespace, fleetOf("bad", 3, { env: [{ name: "ONLY_IN_THE_BAD_BUILD", value: "1" }] }));
  await eventually(progress).toMatchObject({ reason: "Canary" });
  const { spec, metadata } = await fleet();

  // Three lost matches are enough against two good ones. The first of those gives its server back, which saves a pod.
  expect(await play(await startMatch("good"), "READY", { tries: 1, resendMs: 30_000 })).toBe("ACK: READY");
  const match = await startMatch("good");
  for (let lost = 1; lost <= 3; lost++) {
    await play(await startMatch("bad"), "CRASH");
    await eventually(async () => (await progress()).message).toContain(`revision 2 lost ${lost} of ${lost} match`);
  }

  await eventually(progress).toMatchObject({ status: "False", reason: "CanaryRolledBack" });
  expect(await fleet()).toMatchObject({ spec, metadata: { generation: metadata.generation } });
  await eventually(fleetEvents).toContainEqual(
    expect.objectContaining({ type: "Warning", reason: "CanaryRolledBack" }),
  );

  const listed = await cli("get", "matches", "-n", namespace, "-l", "build=bad", "-o", "json");
  const lostMatch = { outcome: "CutShort", reason: "GameCrashed", causedByBuild: true, revision: 2 };
  expect(JSON.parse(listed.stdout).items, listed.stderr).toMatchObject([lostMatch, lostMatch, lostMatch]);

  // For those who have only kubectl.
  await here("annotate", "fleet/arena", "matchyard.dev/rollout-retry=1");
  await eventually(progress).toMatchObject({ reason: "Canary" });
  await here("annotate", "fleet/arena", "matchyard.dev/rollout-paused=true");
  await eventually(progress).toMatchObject({ reason: "Paused" });
  await here("annotate", "fleet/arena", "matchyard.dev/rollout-promote=1");
  await eventually(fleetEvents).toContainEqual(expect.objectContaining({ reason: "CanaryPromoted" }));
  await here("annotate", "fleet/arena", "matchyard.dev/rollout-paused-");
  await eventually(fleetEvents).toContainEqual(expect.objectContaining({ reason: "RolloutResumed" }));

  const undone = await rollout("undo");
  expect(undone).toMatchObject({ code: 1, stderr: expect.stringContaining("nothing was changed") });
  await run("sh", ["-c", undone.stdout]);
  const after = await fleet();
  expect([after.spec.replicas, after.spec.template.spec.template]).toEqual([3, template.spec.template]);
  await eventually(fleet).toMatchObject({ status: { observedGeneration: metadata.generation + 1 } });
  const { code, stderr } = await rollout("status", "--timeout=90s");
  expect(code, stderr).toBe(0);
  expect(await play(match, "GAMESERVER")).toContain('"state":"Allocated"');
});
