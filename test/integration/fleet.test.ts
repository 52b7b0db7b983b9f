import { expect, test } from "vitest";
import { isLeaving } from "../../shared/domain/game-server.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, serve } from "../support/services.ts";
import { fleetSpec } from "../support/world.ts";

test("two fleet processes at once never overshoot replicas, nor two lifecycles share a port", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const services = await Promise.all(["fleet", "fleet", "lifecycle", "lifecycle"].map((name) => serve(name, nats)));
  const staying = () => [...log.state.all("gs")].filter((server) => !isLeaving(server));
  let ceiling = 0;
  const overshoots = [];
  const voided = new Set();
  log.reader.onRecord.add(({ position, commits }) => {
    if (staying().length > ceiling) overshoots.push({ position, ceiling, servers: staying().length });
    for (const { commit, counted } of commits) if (!counted) voided.add(commit.by);
  });
  const metadata = { labels: {}, annotations: {} };

  for (const replicas of [150, 10, 200, 0, 70]) {
    ceiling = Math.max(replicas, staying().length);
    await log.given({ type: "FleetApplied", entity: "fleet/default/f", uid: "f", metadata, spec: fleetSpec(replicas) });
    await expect
      .poll(() => [log.state.count("gs"), staying().filter(({ ports }) => ports).length])
      .toEqual([replicas, replicas]);
    expect(new Set(staying().map(({ ports }) => ports[0].hostPort)).size).toBe(replicas);
  }

  expect(overshoots).toEqual([]);
  expect(log.events.filter(({ type }) => type === "GameServerCreated")).toHaveLength(150 + 190 + 70);
  expect(log.state.count("gss")).toBe(1);
  // Without a lost race, this would have shown nothing.
  expect(voided).toContain("fleet");
  expect(await Promise.all(services.map((service) => service.stop()))).toEqual([0, 0, 0, 0]);
});

test("a service is live but not ready while NATS is away, and stops cleanly even then", async () => {
  const nats = await startNats();
  const service = await serve("lifecycle", nats);
  const status = async (path, init) => (await fetch(`${service.endpoints.health}${path}`, init)).status;
  expect([await status("/live"), await status("/ready")]).toEqual([200, 200]);
  expect(await status("/ready", { method: "POST", body: "x" })).toBe(413);
  await nats.stop();
  await expect.poll(() => status("/ready")).toBe(503);
  expect(await status("/live")).toBe(200);
  expect(await service.stop()).toBe(0);
  expect(JSON.stringify(service.logs)).not.toContain(nats.token);
});
