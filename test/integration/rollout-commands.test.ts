// `matchyard rollout`, with builds of the example game that really crash.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { start as startFleetService } from "../../services/fleet/service.ts";
import { applyManifests } from "../../shared/domain/apply.ts";
import { rolloutStatusOf } from "../../shared/domain/rollout-status.ts";
import { restAllocator } from "../support/allocation.ts";
import { startApi, TOKENS } from "../support/api.ts";
import { exampleFleet, startFleets } from "../support/fleets.ts";
import { say } from "../support/game.ts";
import { readObjects } from "../support/manifests.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, MAIN } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";

function build(name, replicas, label, container = {}, annotations = {}) {
  const fleet = exampleFleet(name, replicas, container);
  fleet.metadata.annotations = { ...annotations, "kubernetes.io/change-cause": `build ${label}` };
  fleet.spec.template.metadata = { labels: { build: label } };
  return fleet;
}

const failure = (message) => ({ code: 1, stderr: expect.stringMatching(message) });

describe("on a stack", () => {
  const cleanUps = [];
  let fleets;
  beforeAll(async () => {
    // One lost match is enough, which saves the start of a dozen games.
    const settings = { "canary.minLostMatches": 1, "canary.rollbackOdds": 2 };
    fleets = await startFleets(settings, (cleanUp) => cleanUps.unshift(cleanUp));
  });
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });

  const fleetNamed = (name) => fleets.log.state.fleet(`fleet/default/${name}`);
  const statusOf = (name) => rolloutStatusOf(fleets.log.state, fleetNamed(name));
  const readyByRevision = (name) => statusOf(name).revisions.map(({ ready }) => ready);

  async function allocate(matchLabels) {
    const { reply, message } = await restAllocator(fleets.stack.endpoints)({ gameServerSelectors: [{ matchLabels }] });
    expect(message).toBeUndefined();
    return reply;
  }

  test("a build that dies soon after Ready backs off, and the good build serves again", async () => {
    const { stack, run, apply, logged } = fleets;
    await apply(build("arena", 3, "good"));
    expect(await run("rollout", "status", "fleet/arena")).toContain('fleet "arena" successfully rolled out');

    await apply(build("arena", 3, "dying", { args: ["--crash-after-ready=1"] }));
    await expect.poll(() => statusOf("arena").reason, { timeout: 120_000 }).toBe("CrashLoopBackOff");
    expect(await stack.cli("rollout", "status", "fleet", "arena")).toMatchObject(
      failure(/failed \(CrashLoopBackOff\): revision 2: .*GameCrashed, exit code 1.*revision 1 serves in its place/),
    );
    await expect.poll(() => readyByRevision("arena")[0]).toBe(3);
    const { metadata } = await allocate({ "agones.dev/fleet": "arena" });
    expect(metadata.labels.build).toBe("good");
    expect(logged("GameServerSetCrashLooped")[0].crashed).toBeGreaterThanOrEqual(3);
    await run("delete", "fleet", "arena", "--wait=false");
  });

  test("a canary that loses its match is rolled back, and an operator retries, promotes and undoes it", async () => {
    const { stack, run, apply, logged } = fleets;
    const rollout = (verb, ...flags) => run("rollout", verb, "fleet/duel", ...flags);
    const refused = (verb, ...flags) => stack.cli("rollout", verb, "fleet/duel", ...flags);
    await apply(build("duel", 2, "1"));
    await expect.poll(() => readyByRevision("duel")).toEqual([2]);
    const match = await allocate({ build: "1" });

    await apply(build("duel", 2, "2", { args: ["--crash-in-match=0"] }, { "matchyard.dev/canary": "25%" }));
    await expect.poll(() => readyByRevision("duel")).toEqual([1, 1]);
    expect(await refused("status", "--timeout", "100ms")).toMatchObject({
      ...failure(/timed out after 100ms .*\(Canary\): revision 2 gets 25% of new matches; waiting for about \d+ more/),
      stdout: expect.stringContaining('Waiting for fleet "duel" rollout to finish: revision 2 gets 25%'),
    });
    const { spec, generation } = fleetNamed("duel");
    const gate = refused("status", "-o", "json");
    await allocate({ build: "2" });
    expect(await gate).toMatchObject(failure(/failed \(CanaryRolledBack\): revision 2 lost 1 of 1 match/));
    expect(JSON.parse((await gate).stdout).canary.verdict.is).toBe("RolledBack");
    expect(fleetNamed("duel")).toMatchObject({ spec, generation });

    expect(await rollout("retry")).toBe("fleet.agones.dev/duel retried\n");
    expect(await rollout("pause")).toBe("fleet.agones.dev/duel paused\n");
    expect(await refused("status", "--watch=false")).toMatchObject(failure(/not complete \(Paused\)/));
    expect(await refused("undo")).toMatchObject(failure(/it is paused; resume it first/));
    expect(await rollout("resume")).toBe("fleet.agones.dev/duel resumed\n");
    expect(await rollout("promote")).toBe("fleet.agones.dev/duel promoted\n");
    await expect.poll(() => readyByRevision("duel")).toEqual([0, 1]);

    expect(await rollout("undo", "--dry-run")).toMatch(/build: "1".*rolled back to revision 1 \(dry run\)\n$/s);
    expect(fleetNamed("duel").generation).toBe(generation);
    expect(await rollout("undo")).toBe("fleet.agones.dev/duel rolled back to revision 1\n");
    await rollout("status");
    expect(await rollout("history")).toMatch(/CHANGE-CAUSE.*\n2 +build 2 .*\n3 +build 1 .* current +- +1 +1\n$/);
    expect(await rollout("history", "--revision", "2")).toContain("--crash-in-match=0");

    expect(await say(match.address, match.ports[0].port, "GAMESERVER")).toContain('"state":"Allocated"');
    expect(logged("MatchEnded").filter(({ fleet }) => fleet === "duel")).toMatchObject([{ revision: 2 }]);
    await run("replay", "--verify");
  });
});

test("format level 1, a fleet that follows its Kubernetes object, and a shadow each say what to do", async () => {
  const log = await joinLog(await startNats());
  const { url, call } = await startApi(log);
  await log.writer.commit(applyManifests, readObjects([build("early", 0, "1")]));
  log.state.format = 1;
  expect((await call("/v1/fleets/early/rollout")).status).toBe(200);
  expect(await (await call("/v1/fleets/early/rollout/revisions")).text()).toContain("needs format level 2");
  log.state.format = 2;

  await log.start("fleet", startFleetService);
  const entity = "fleet/eu/arena";
  const env = [{ name: "MOTD", value: "it's $HOME, `id`, \\ and\nEOF\n\u001b[0m" }];
  for (const [index, container] of [{ env }, {}].entries()) {
    await log.writer.commit(applyManifests, readObjects([build("arena", 0, `${index}`, container)], "eu"));
    await expect.poll(() => log.state.fleet(entity).rollout?.revisions.length).toBe(index + 1);
  }
  await log.given({ type: "ObjectObserved", entity, uid: "object", version: "1", generation: 2 });

  const flags = ["--server", url, "--token", TOKENS["api.token"], "-n", "eu"];
  const undone = await runProgram(process.execPath, [MAIN, "rollout", "undo", "fleet/arena", ...flags]);
  expect(undone).toMatchObject(failure(/nothing was changed/));
  const { stdout } = await runProgram("sh", ["-c", `kubectl() { echo "$@"; cat; }\n${undone.stdout}`]);
  const [command, patch] = stdout.split("\n");
  expect(command).toBe("patch fleet.agones.dev/arena -n eu --type=json --patch-file=/dev/stdin");
  expect(JSON.parse(patch)).toMatchObject([
    { op: "replace", path: "/spec/template", value: { spec: { template: { spec: { containers: [{ env }] } } } } },
  ]);
  expect((await call("/v1/fleets/arena/rollout/undo?namespace=eu", { method: "POST" })).status).toBe(409);
  expect(log.state.fleet(entity).generation).toBe(2);

  const shadow = await startApi(log, { "api.shadow": true });
  for (const [method, path] of Object.entries({ GET: "rollout", POST: "rollout/pause" })) {
    const response = await shadow.call(`/v1/fleets/arena/${path}?namespace=eu`, { method });
    expect(await response.json()).toMatchObject({ code: 403, message: expect.stringContaining("is a shadow") });
  }
});
