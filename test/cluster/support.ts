// What the cluster's tests are written with. infra/rig/test-cluster.sh says how to run them.
import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { credentials } from "@grpc/grpc-js";
import { afterAll, beforeAll, beforeEach, expect, onTestFailed, onTestFinished, vi } from "vitest";
import { parseAllDocuments } from "yaml";
import { parseJson } from "../../shared/support/json.ts";
import { grpcAllocator } from "../support/allocation.ts";
import { say } from "../support/game.ts";
import { asPoll } from "./polling.ts";
import {
  admitting,
  apply,
  attempt,
  diagnosis,
  ensureNamespaces,
  get,
  helm,
  IMAGE,
  kubectl,
  kubectlWith,
  list,
  RELEASE,
  run,
  SYSTEM,
} from "./release.ts";

export { fromFleet, NO_CAPACITY } from "../support/allocation.ts";
export * from "./release.ts";

const CLI = fileURLToPath(new URL("../../dist/services/tools/cli/main.js", import.meta.url));

/** `expect.poll`, at a pace that suits a kubectl per try. */
export const eventually = (read, timeout = 90_000) => expect.poll(asPoll(read), { timeout, interval: 400 });

/** Tries until `check` does not throw. Unlike `eventually`, it also works in hooks. */
const until = (check, timeout = 90_000) => vi.waitFor(asPoll(check), { timeout, interval: 400 });

/** The objects of the release, as Helm made them. */
const manifests = async () =>
  parseAllDocuments(await helm("get", "manifest", RELEASE, "-n", SYSTEM)).flatMap((item) => item.toJS() ?? []);

async function resetNamespace(namespace) {
  const found = await get("namespace", namespace, "--ignore-not-found");
  if (found && !found.metadata.deletionTimestamp) {
    const kinds = "fleetautoscalers,fleets,gameserversets,gameservers,resourcequotas,limitranges";
    await kubectl("delete", kinds, "--all", "-n", namespace, "--timeout=90s");
    await kubectl("delete", "pods", "--all", "-n", namespace, "--timeout=90s");
    // In one request: kubectl would delete five a second.
    await kubectl("delete", "--raw", `/api/v1/namespaces/${namespace}/events`);
    return;
  }
  await until(async () => expect(await get("namespace", namespace, "--ignore-not-found")).toBeUndefined());
  await ensureNamespaces(namespace);
  const own = (await manifests()).filter(({ metadata }) => metadata.namespace === namespace);
  for (const { metadata } of own) {
    metadata.labels = { ...metadata.labels, "app.kubernetes.io/managed-by": "Helm" };
    const owner = { "meta.helm.sh/release-name": RELEASE, "meta.helm.sh/release-namespace": SYSTEM };
    metadata.annotations = { ...metadata.annotations, ...owner };
  }
  await kubectlWith(own, "apply", "--server-side", "--field-manager=helm");
}

let handedOut = 0;

/**
 * Call it at the top of a file, up to three times. The namespace is one of the chart's game namespaces; it is emptied
 * before and after the file, and made again if a test deleted it. A failing test prints pods and logs.
 */
export function gameNamespace() {
  if (++handedOut > 3) throw new Error("test/cluster/values.yaml has three game namespaces");
  const namespace = `games-${handedOut}`;
  beforeAll(() => resetNamespace(namespace));
  afterAll(() => resetNamespace(namespace));
  if (handedOut === 1) beforeEach(() => onTestFailed(async () => console.error(await diagnosis())));
  return namespace;
}

/** A GameServer's spec that runs the example game. `pod` and `container` are merged into those parts. */
export const gameSpec = ({ pod = {}, container = {}, ...spec } = {}) => ({
  ports: [{ name: "default", containerPort: 7654 }],
  // On a busy machine, Node takes long to start.
  health: { initialDelaySeconds: 60, periodSeconds: 10 },
  template: {
    spec: {
      containers: [{ name: "game", image: IMAGE, command: ["node", "/app/dist/infra/example/game.js"], ...container }],
      ...pod,
    },
  },
  ...spec,
});

const manifest = (kind, name, spec) => ({ apiVersion: "agones.dev/v1", kind, metadata: { name }, spec });

/** `spec` is as for `gameSpec`. */
export const gameServer = (name, spec = {}) => manifest("GameServer", name, gameSpec(spec));
export const gameFleet = (name, replicas, spec = {}) =>
  manifest("Fleet", name, { replicas, template: { spec: gameSpec(spec) } });

export const servers = (namespace, fleet = undefined) =>
  list("gameservers", "-n", namespace, ...(fleet ? ["-l", `agones.dev/fleet=${fleet}`] : []));

/** Waits until exactly `count` servers, of the fleet or else of the namespace, are Ready, and resolves with them. */
export function readyServers(namespace, count, fleet = undefined) {
  return until(async () => {
    const all = await servers(namespace, fleet);
    const ready = all.filter(({ metadata, status }) => status?.state === "Ready" && !metadata.deletionTimestamp);
    expect(ready.length, "Ready servers").toBe(count);
    return ready;
  });
}

/** The pod, once its status shows every container running. A game can be Ready before the kubelet has said so. */
export function runningPod(namespace, name) {
  return until(async () => {
    const pod = await get("pod", name, "-n", namespace);
    const containers = [...pod.status.initContainerStatuses, ...pod.status.containerStatuses];
    expect(containers.filter(({ state }) => !state.running)).toEqual([]);
    return pod;
  });
}

/** What stays the same for as long as nothing touches a pod's processes. */
export async function lifeOf(namespace, name) {
  const { metadata, status } = await runningPod(namespace, name);
  const containers = [...status.initContainerStatuses, ...status.containerStatuses];
  return { uid: metadata.uid, deleted: metadata.deletionTimestamp, ids: containers.map((each) => each.containerID) };
}

/** Applies a fleet of the example game and resolves with its Ready servers. */
export async function startFleet(namespace, name, replicas, spec = {}) {
  await apply(namespace, gameFleet(name, replicas, spec));
  return readyServers(namespace, replicas, name);
}

/** Sends a command over the host port of a GameServer, or of an allocation's reply, and resolves with the answer. */
export function play(server, text, options = {}) {
  const { address, ports } = server.status ?? server;
  return say(process.env.CLUSTER_GAME_HOST || address, ports[0].port, text, options);
}

export async function secret(namespace, name) {
  const { data } = await get("secret", name, "-n", namespace);
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(String(value), "base64")]));
}

/** A loopback address that leads to one pod of a service, until the test or that pod ends. */
export function forward(service, port) {
  const child = spawn("kubectl", ["port-forward", "-n", SYSTEM, `service/${RELEASE}-${service}`, `:${port}`]);
  onTestFinished(() => void child.kill());
  return new Promise<string>((resolve, reject) => {
    let output = "";
    const read = (text) => {
      output += text;
      const address = /(127\.0\.0\.1:\d+) ->/.exec(output)?.[1];
      if (address) resolve(address);
    };
    for (const stream of [child.stdout, child.stderr]) stream.on("data", read);
    child.on("error", reject).on("exit", () => reject(new Error(`cannot forward to ${service}: ${output}`)));
  });
}

/** A gRPC client with the chart's client certificate. Answers are as in test/support/allocation.ts. */
export async function grpcMatchmaker(namespace, address = forward("allocator", 443)) {
  const [allocatorGrpc, client, ca] = await Promise.all([
    address,
    secret(namespace, "allocator-client.default"),
    secret(SYSTEM, "allocator-tls-ca"),
  ]);
  const allocate = grpcAllocator(
    { allocatorGrpc },
    credentials.createSsl(ca["tls-ca.crt"], client["tls.key"], client["tls.crt"]),
    { "grpc.ssl_target_name_override": `${RELEASE}-allocator.${SYSTEM}.svc` },
  );
  return (request = {}) => allocate({ namespace, ...request });
}

export const allocateByGrpc = async (namespace, request = {}) => (await grpcMatchmaker(namespace))(request);

/** `kubectl create` of a GameServerAllocation with this spec. Resolves with the whole object. */
export async function allocateByKubectl(namespace, spec = {}) {
  const allocation = { apiVersion: "allocation.agones.dev/v1", kind: "GameServerAllocation", spec };
  return parseJson(await kubectlWith(allocation, "create", "-n", namespace, "-o", "json"));
}

/** Runs `matchyard ARGS` against the release's api. Resolves with `{ code, stdout, stderr }`. */
export async function cli(...args) {
  const [server, { token }] = await Promise.all([forward("api", 8470), secret(SYSTEM, `${RELEASE}-api`)]);
  return attempt(process.execPath, [CLI, ...args], { env: { MATCHYARD_SERVER: server, MATCHYARD_TOKEN: `${token}` } });
}

/** "yes" or "no". `account` is NAMESPACE:NAME. */
export async function may(account, verb, resource, namespace) {
  const args = ["auth", "can-i", verb, resource, "-n", namespace, `--as=system:serviceaccount:${account}`];
  return (await attempt("kubectl", args)).stdout.trim();
}

export const podsOf = (...services) =>
  list("pods", "-n", SYSTEM, "-l", `app.kubernetes.io/component in (${services.join(",")})`);

/** Scales services, or "nats", and waits until exactly that many pods exist, all ready. */
async function scale(services, replicasOf) {
  const names = services.map((name) => `${RELEASE}-${name}`);
  const workloads = (await manifests()).filter(
    ({ kind, metadata }) => ["Deployment", "StatefulSet"].includes(kind) && names.includes(metadata.name),
  );
  for (const count of new Set(workloads.map(replicasOf))) {
    const targets = workloads.filter((workload) => replicasOf(workload) === count);
    const paths = targets.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    await kubectl("scale", "-n", SYSTEM, `--replicas=${count}`, ...paths);
  }
  const allReady = workloads.flatMap((workload) => Array(replicasOf(workload)).fill("True"));
  await until(async () => {
    const pods = await podsOf(...services);
    expect(pods.map(({ status }) => status.conditions?.find(({ type }) => type === "Ready")?.status)).toEqual(allReady);
  }, 150_000);
}

export const stopServices = (...services) => scale(services, () => 0);

/** With as many replicas as the release gives each. */
export async function startServices(...services) {
  await scale(services, ({ spec }) => spec.replicas);
  if (services.includes("kube-resources")) await admitting();
}

/** Resolves once the API server answers again. */
export async function restartApiServer() {
  const command = process.env.CLUSTER_RESTART_APISERVER;
  if (!command) throw new Error("set CLUSTER_RESTART_APISERVER to a command that restarts this cluster's API server");
  await run("bash", ["-c", command]);
  await eventually(() => kubectl("get", "--raw", "/readyz")).toBe("ok");
}
