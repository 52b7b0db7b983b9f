import { join } from "node:path";
import { expect, test } from "vitest";
import { SCALE_DOWN_DELAY_ANNOTATION } from "../../shared/agones/names.ts";
import { exampleFleet, startFleets } from "../support/fleets.ts";
import { temporaryFolder } from "../support/folders.ts";
import { autoscalerManifest } from "../support/manifests.ts";
import { plugin, scaleTo, serveRoutes } from "../support/policies.ts";

const buffer = (bufferSize) => ({ type: "Buffer", buffer: { bufferSize, maxReplicas: 9 } });
const hook = (url) => ({ type: "Webhook", webhook: { url } });
const scaler = (name, policy, { seconds = 3600, fleetName = name, annotations = {} } = {}) =>
  autoscalerManifest(policy, { name, annotations }, { fleetName, sync: { fixedInterval: { seconds } } });

async function expectVerified({ stack, run, logged }) {
  const file = join(temporaryFolder(), "redacted.gz");
  await run("export", file, "--redact");
  for (const source of [[], [file]]) {
    const report = await stack.json("replay", ...source, "--verify");
    expect(report.ok).toBe(true);
    expect(report.verified.autoscale).toBeGreaterThanOrEqual(logged("FleetScaled").length);
    expect(report.skipped.map(({ rule }) => rule)).not.toContain("autoscale");
  }
}

test("the autoscaler owns the size: a re-apply shuts nothing down, an allocation grows it, a deletion keeps it", async () => {
  const fleets = await startFleets();
  const { stack, log, run, apply, size, status, logged } = fleets;
  const { url, calls } = await serveRoutes({ "/": (response) => response.writeHead(503).end() });
  const chain = {
    type: "Chain",
    chain: [
      { id: "hook", ...hook(url) },
      { id: "base", ...buffer(4) },
    ],
  };
  await apply(scaler("arena", chain));
  await expect.poll(() => logged("AutoscalerStatusChanged").at(-1)?.status.message).toBe("fleet arena does not exist");
  await apply(exampleFleet("arena", 2));
  await expect.poll(() => status("arena").readyReplicas).toBe(4);

  expect(await apply(exampleFleet("arena", 2))).toContain("FleetAutoscaler arena owns this fleet's size, now 4");
  expect(await run("scale", "fleet", "arena", "--replicas", "1")).toContain("FleetAutoscaler arena owns");
  await run("allocate", "--fleet", "arena");
  // The next sync is an hour away.
  await expect.poll(() => size("arena")).toBe(5);
  expect(calls).toHaveLength(1);

  await apply(scaler("late", buffer(1), { fleetName: "arena" }));
  await expect.poll(() => log.state.get("fas", "fas/default/late").status?.message).toContain("arena is older");
  const [ofFleet, ofScaler, events] = await Promise.all([
    run("explain", "fleet/arena"),
    run("explain", "fas/arena"),
    run("events", "--fleet", "arena"),
  ]);
  for (const text of [ofFleet, ofScaler])
    expect(text).toMatch(
      /passed over Chain:hook:Webhook: bad status code 503.*from 4 to 5.*allocated 1, bufferSize 4/s,
    );
  expect(events).toMatch(/AutoscalerStatusChanged +fas\/default\/late/);

  await run("delete", "fas", "late", "arena");
  expect(await stack.json("get", "fleet", "arena")).toMatchObject({
    spec: { replicas: 1 },
    status: { desiredReplicas: 5 },
  });
  await expectVerified(fleets);
  expect([...logged("ShutdownRequested"), ...logged("GameServerDeletionRequested")]).toEqual([]);
  expect(status("arena").replicas).toBe(5);
});

test("bad webhooks leave their fleets alone, hold up no other, and do not grow the log", async () => {
  const fleets = await startFleets({ "autoscaler.requestSeconds": 600 });
  const { log, run, apply, size, status, logged } = fleets;
  const routes = {
    "/slow": () => {},
    "/broken": (response) => response.writeHead(500).end(`hunter2 ${Math.random()}`),
    "/nonsense": scaleTo(-3),
    "/healthy": scaleTo(1),
    "/module": await plugin(),
  };
  const { url, callsTo } = await serveRoutes(routes);
  const hooked = ["slow", "broken", "nonsense", "healthy"];
  const wasm = { type: "Wasm", wasm: { from: { url: { url: `${url}/module` } }, config: { r: scaleTo(1) } } };
  const annotations = { [SCALE_DOWN_DELAY_ANNOTATION]: "1s" };
  await apply(
    ...[...hooked, "wasm"].map((name) => exampleFleet(name, name === "broken" ? 1 : 0)),
    ...hooked.map((name) =>
      scaler(name, hook(`${url.replace("//", "//u:hunter2@")}/${name}?k=hunter2`), { seconds: 1 }),
    ),
    scaler("wasm", wasm, { annotations }),
  );
  const message = (name) => log.state.get("fas", `fas/default/${name}`).status?.message;
  await expect.poll(() => ["healthy", "wasm", "broken"].map((name) => status(name).readyReplicas)).toEqual([1, 1, 1]);
  await expect
    .poll(() => ["broken", "nonsense"].map(message))
    .toEqual(["Webhook: bad status code 500 from the server", "Webhook: response.replicas is negative"]);
  expect(["slow", "broken", "nonsense"].map(size)).toEqual([0, 1, 0]);
  await expect.poll(() => callsTo("/slow")).toHaveLength(1);

  const syncs = async (count) => {
    const from = callsTo("/healthy").length;
    await expect.poll(() => callsTo("/healthy").length).toBeGreaterThanOrEqual(from + count);
    return log.events.filter(({ entity }) => /^(fas|fleet)\//.test(entity)).length;
  };
  expect(await syncs(2)).toBe(await syncs(2));
  expect(JSON.stringify(logged("AutoscalerStatusChanged")) + fleets.stack.output.stderr).not.toContain("hunter2");

  // Only the delay's end can wake it, as its next sync is an hour away.
  await apply(scaler("wasm", { ...wasm, wasm: { ...wasm.wasm, config: { r: scaleTo(0) } } }, { annotations }));
  await expect.poll(() => size("wasm")).toBe(0);
  expect(logged("AutoscalerStatusChanged").some(({ status }) => status.delayed?.to === 0)).toBe(true);

  await apply(scaler("heir", buffer(1), { fleetName: "slow" }));
  await run("delete", "fas", "slow");
  await expect.poll(() => size("slow")).toBe(1);
  await expectVerified(fleets);
});
