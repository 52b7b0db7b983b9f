// What programs on Agones's Go client, and its dashboards, rely on.
import { expect, test } from "vitest";
import { autoscalerManifest } from "../support/manifests.ts";
import { seriesOf } from "../support/metrics.ts";
import {
  allocateByKubectl,
  cli,
  eventually,
  gameFleet,
  gameNamespace,
  gameServer,
  get,
  kubectl,
  kubectlWith,
  podsOf,
  SYSTEM,
} from "./support.ts";

const namespace = gameNamespace();
const written = async (verb, object) => JSON.parse(await kubectlWith(object, verb, "-n", namespace, "-o", "json"));
const objectOf = (name) => get("gs", name, "-n", namespace);

test("unset fields are taken as Go sends them, on creation and in an update", async () => {
  const fleet = gameFleet("arena", 0, { health: {}, sdkServer: {}, scheduling: "" });
  const unset = { scheduling: "", strategy: {} };
  const status = { replicas: 0, readyReplicas: 0, reservedReplicas: 0, allocatedReplicas: 0, allocations: 0 };
  const defaults = { scheduling: "Packed", strategy: { type: "RollingUpdate" } };
  for (const verb of ["create", "apply"]) {
    expect((await written(verb, { ...fleet, spec: { ...fleet.spec, ...unset }, status })).spec).toMatchObject(defaults);
  }
  const policy = { type: "Buffer", buffer: { bufferSize: 1, minReplicas: 0, maxReplicas: 1 } };
  const scaler = autoscalerManifest(
    policy,
    {},
    { fleetName: "none", sync: { type: "", fixedInterval: { seconds: 0 } } },
  );
  expect((await written("create", scaler)).spec.sync).toEqual({
    type: "FixedInterval",
    fixedInterval: { seconds: 30 },
  });
});

test("a server can be patched on the version that a label returned, and shows an allocation as soon as it is answered", async () => {
  const server = gameServer("dev", {
    ports: [{ portPolicy: "Static", hostPort: 7654, containerPort: 7654 }],
    counters: { seats: { capacity: 9 } },
  });
  server.metadata.annotations = { "agones.dev/dev-address": "192.0.2.7", "agones.dev/auto-ready": "true" };
  const status = { state: "", ports: null, address: "", addresses: null, reservedUntil: null, players: null };
  await written("create", { ...server, status });
  await eventually(() => objectOf("dev")).toMatchObject({ status: { state: "Ready", players: { count: 0 } } });

  const patch = async (metadata) =>
    JSON.parse(
      await kubectl(
        "patch",
        "gs",
        "dev",
        "-n",
        namespace,
        "--type=merge",
        "-o",
        "json",
        "-p",
        JSON.stringify({ metadata }),
      ),
    );
  const { resourceVersion } = (await patch({ labels: { mode: "duel" } })).metadata;
  await eventually(async () => (await cli("get", "gs", "-l", "mode=duel", "-n", namespace)).stdout).toContain("dev");
  await patch({ labels: { map: "pier" }, resourceVersion });

  const selectors = [{ gameServerState: "Allocated" }, { gameServerState: "Ready" }];
  for (const count of [1, 2, 3]) {
    const labels = { round: String(count) };
    const counters = { seats: { action: "Increment", amount: 1 } };
    await allocateByKubectl(namespace, { selectors, scheduling: "", counters, metadata: { labels } });
    expect(await objectOf("dev")).toMatchObject({
      metadata: { labels: { ...labels, mode: "duel", map: "pier" } },
      status: { state: "Allocated", counters: { seats: { count } } },
    });
  }
});

test("kube-resources serves what Agones's dashboards of the Kubernetes client ask for", async () => {
  const [{ metadata }] = await podsOf("kube-resources");
  const series = seriesOf(
    await kubectl("get", "--raw", `/api/v1/namespaces/${SYSTEM}/pods/${metadata.name}:8080/proxy/metrics`),
  );
  for (const name of [
    "http_request_total{code=200,verb=GET}",
    "http_request_duration_seconds_sum{endpoint=gameservers,verb=GET}",
    "cache_list_total{resource=gameservers}",
    "cache_watch_events_sum{resource=gameservers}",
    "workqueue_work_duration_seconds_count{queue_name=objects}",
  ]) {
    expect(series[`agones_k8s_client_${name}`], name).toBeGreaterThan(0);
  }
});
