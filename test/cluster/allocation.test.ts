import { expect, test } from "vitest";
import { callHttps, statusOf } from "../support/https.ts";
import {
  allocateByGrpc,
  allocateByKubectl,
  apply,
  cli,
  eventually,
  forward,
  fromFleet,
  gameNamespace,
  get,
  kubectl,
  kubectlWith,
  RELEASE,
  SYSTEM,
  secret,
  startFleet,
} from "./support.ts";

const namespace = gameNamespace();
const allocation = (spec) => ({ apiVersion: "allocation.agones.dev/v1", kind: "GameServerAllocation", spec });
const create = (spec, ...args) => kubectlWith(allocation(spec), "create", "-n", namespace, ...args);

test("kubectl create takes a server, but not in a dry run or for an invalid object", async () => {
  const [{ metadata }] = await startFleet(namespace, "arena", 1);
  expect(await kubectl("api-resources", "--api-group=allocation.agones.dev")).toMatch(/gameserverallocations +gsa/);
  await expect(create({}, "--dry-run=server")).rejects.toThrow("no server was taken");
  await expect(create({ scheduling: "Tight" })).rejects.toThrow(/is invalid: spec.scheduling/);

  const selectors = [{ matchLabels: { "agones.dev/fleet": "arena" } }];
  const taken = await allocateByKubectl(namespace, { selectors, metadata: { labels: { mode: "duel" } } });
  expect(taken.status).toMatchObject({ state: "Allocated", gameServerName: metadata.name });
  await eventually(() => get("gs", metadata.name, "-n", namespace)).toMatchObject({
    metadata: { labels: { mode: "duel" } },
    status: { state: "Allocated", address: taken.status.address, ports: taken.status.ports },
  });
  expect(await create({ selectors }, "--validate=false", "-o", "yaml")).toContain("state: UnAllocated");
});

test("the aggregated API refuses whoever calls it directly", async () => {
  const { spec } = await get("apiservice", "v1.allocation.agones.dev");
  const { users } = JSON.parse(await kubectl("config", "view", "--flatten", "--minify", "-o", "json"));
  const admin = ["client-certificate-data", "client-key-data"].map((field) => atob(users[0].user[field] ?? ""));
  const matchmaker = await secret(namespace, "allocator-client.default");
  for (const [cert, key] of [[], admin, [matchmaker["tls.crt"], matchmaker["tls.key"]]]) {
    // A reset connection can end the forwarding, so each caller has its own.
    const address = await forward("allocator", spec.service.port);
    const call = callHttps(`https://${address}/apis/allocation.agones.dev/v1`, {
      ca: atob(spec.caBundle),
      servername: `${RELEASE}-allocator.${SYSTEM}.svc`,
      cert,
      key,
    });
    expect(await statusOf(call)).toBe("refused");
  }
  expect(await kubectl("get", "--raw", "/apis/allocation.agones.dev/v1")).toContain("gameserverallocations");
});

test("a policy applied with kubectl routes a multi-cluster request, and a wrong one is refused", async () => {
  const policy = (connectionInfo) => ({
    apiVersion: "multicluster.agones.dev/v1",
    kind: "GameServerAllocationPolicy",
    metadata: { name: "here" },
    spec: { priority: 1, weight: 100, connectionInfo: { clusterName: "home", namespace, ...connectionInfo } },
  });
  await expect(apply(namespace, policy({ allocationEndpoints: ["https://a.example"] }))).rejects.toThrow("HOST:PORT");
  await startFleet(namespace, "routed", 1);
  const request = { ...fromFleet("routed"), multiClusterSetting: { enabled: true } };
  await apply(namespace, policy({ allocationEndpoints: ["127.0.0.1:1"], secretName: "absent" }));
  await eventually(async () => (await allocateByGrpc(namespace, request)).message).toMatch(
    /absent.*(not exist|not found|missing)/i,
  );
  await apply(namespace, policy({}));
  await eventually(async () => (await allocateByGrpc(namespace, request)).reply?.source).toBe("local");
  await kubectl("delete", "gsap", "here", "-n", namespace);
  await eventually(async () => (await cli("get", "gsap", "-n", namespace)).stderr).toContain("No resources");
});
