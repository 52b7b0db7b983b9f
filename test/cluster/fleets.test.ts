// Autoscalers and rollouts, through kubectl.
import { expect, test } from "vitest";
import { autoscalerManifest } from "../support/manifests.ts";
import {
  allocateByKubectl,
  apply,
  attempt,
  eventually,
  gameFleet,
  gameNamespace,
  get,
  kubectl,
  kubectlWith,
  list,
  readyServers,
  servers,
  startFleet,
} from "./support.ts";

const namespace = gameNamespace();
const here = (...args) => kubectl(...args, "-n", namespace);
const fleet = () => get("fleet", "arena", "-n", namespace);
const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();
const scaler = (bufferSize) => autoscalerManifest({ type: "Buffer", buffer: { bufferSize, maxReplicas: 2 } });

test("an autoscaler owns the size without writing spec.replicas, and kubectl waits for a rollout", async () => {
  await startFleet(namespace, "arena", 1);
  await expect(apply(namespace, scaler(3))).rejects.toThrow(/maxReplicas.*at least bufferSize/);
  const created = JSON.parse(await kubectlWith(scaler(2), "create", "-n", namespace, "-o", "json"));
  expect(created.spec.sync).toEqual({ type: "FixedInterval", fixedInterval: { seconds: 30 } });
  const before = names(await readyServers(namespace, 2));
  await eventually(fleet).toMatchObject({
    metadata: { generation: 1 },
    spec: { replicas: 1 },
    status: { desiredReplicas: 2 },
  });
  const [header, row] = (await here("get", "fleet", "arena")).split("\n").map((line) => line.split(/\s+/));
  expect(row[header.indexOf("DESIRED")]).toBe("2");

  const warned = { code: 0, stderr: expect.stringContaining("Warning: FleetAutoscaler scaler owns") };
  expect(await attempt("kubectl", ["scale", "fleet", "arena", "--replicas=0", "-n", namespace])).toMatchObject(warned);
  const input = JSON.stringify(gameFleet("arena", 1));
  expect(await attempt("kubectl", ["apply", "-f", "-", "-n", namespace], { input })).toMatchObject(warned);
  await eventually(fleet).toMatchObject({ status: { observedGeneration: 3, desiredReplicas: 2 } });
  expect(names(await readyServers(namespace, 2))).toEqual(before);

  const { gameServerName } = (await allocateByKubectl(namespace)).status;
  await eventually(() => get("fas", "scaler", "-n", namespace)).toMatchObject({
    status: { ableToScale: true, desiredReplicas: 2, scalingLimited: true },
  });
  await eventually(() => list("events", "-n", namespace, "--field-selector=involvedObject.name=scaler")).toContainEqual(
    expect.objectContaining({ type: "Warning", reason: "ScalingLimited" }),
  );

  await apply(namespace, gameFleet("arena", 1, { container: { env: [{ name: "BUILD", value: "2" }] } }));
  await here("wait", "fleet/arena", "--for=condition=Ready", "--timeout=90s");
  expect(await fleet()).toMatchObject({
    metadata: { generation: 4 },
    spec: { replicas: 1 },
    status: { observedGeneration: 4, readyReplicas: 1, allocatedReplicas: 1 },
  });
  await eventually(async () => names(await servers(namespace)).filter((name) => before.includes(name))).toEqual([
    gameServerName,
  ]);
});

test("a fleet keeps the size that its autoscaler left, and then obeys a scale to the number in its spec", async () => {
  const [match] = names((await servers(namespace)).filter(({ status }) => status.state === "Allocated"));
  await here("delete", "fas", "scaler");
  await eventually(fleet).toMatchObject({ spec: { replicas: 2 }, status: { desiredReplicas: 2, readyReplicas: 1 } });

  await here("scale", "fleet", "arena", "--replicas=1");
  await apply(namespace, scaler(2));
  await eventually(fleet).toMatchObject({ spec: { replicas: 1 }, status: { desiredReplicas: 2 } });
  // At once, before the size has been written back.
  await here("delete", "fas", "scaler");
  await here("scale", "fleet", "arena", "--replicas=1");
  await eventually(fleet).toMatchObject({ spec: { replicas: 1 }, status: { desiredReplicas: 1 } });
  await eventually(async () => names(await servers(namespace))).toEqual([match]);
});

test("an empty fleet starts a server for a request that waits, and is empty again after the match", async () => {
  await apply(namespace, scaler(0));
  await eventually(() => get("fas", "scaler", "-n", namespace)).toMatchObject({ status: { ableToScale: true } });
  await here("delete", "gs", "--all");
  await eventually(fleet).toMatchObject({ status: { desiredReplicas: 0, replicas: 0 } });
  const metadata = { annotations: { "matchyard.dev/wait-seconds": "55", "matchyard.dev/idempotency-key": "first" } };
  const allocation = { apiVersion: "allocation.agones.dev/v1", kind: "GameServerAllocation", metadata, spec: {} };
  const allocate = async () =>
    JSON.parse(await kubectlWith(allocation, "create", "-n", namespace, "-o", "json")).status;
  // One wait through kubectl may be shorter than a start on a busy node.
  await eventually(allocate).toMatchObject({ state: "Allocated" });
  await here("delete", "gs", (await allocate()).gameServerName);
  await eventually(fleet).toMatchObject({ status: { desiredReplicas: 0, replicas: 0 } });
});
