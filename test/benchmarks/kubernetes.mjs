// The measures that need a real API server. Run as a program, it is the part inside the private cluster's network.
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { findNatsServer } from "../../dist/infra/nats/find.js";
import { GAME_SERVERS, pathOf } from "../../dist/shared/agones/kube-objects.js";
import { KubeClient } from "../../dist/shared/kube/client.js";
import { runLoad } from "./load.mjs";
import { BYSTANDERS, Stack, until } from "./stack.mjs";

const BURST = 1_000;
const CALLERS = 50;
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const run = promisify(execFile);

async function inParallel(items, work) {
  const queue = items.values();
  await Promise.all(
    Array.from({ length: CALLERS }, async () => {
      for (const item of queue) await work(item);
    }),
  );
}

/** What bounds Agones: one update of a GameServer for each allocation, with nothing else running. */
async function baseline(client, objects) {
  const startMs = performance.now();
  await inParallel(objects, ({ metadata, status, ...rest }) => {
    const annotations = { ...metadata.annotations, "agones.dev/last-allocated": new Date().toISOString() };
    const body = { ...rest, metadata: { ...metadata, annotations }, status: { ...status, state: "Ready" } };
    return client.request(pathOf(GAME_SERVERS, metadata.namespace, metadata.name), { method: "PUT", body });
  });
  return objects.length / ((performance.now() - startMs) / 1000);
}

async function measure() {
  await run("kubectl", ["apply", "--server-side", "-f", here("../../infra/helm/matchyard/files/crds")]);
  await run("kubectl", ["wait", "--for=condition=established", "crd", "--all"]);
  const client = new KubeClient({ "kube.config": "" });
  const list = (query) => client.request(pathOf(GAME_SERVERS, "default"), { query });
  const remain = async (state) => (await list({ fieldSelector: `status.state=${state}`, limit: "1" })).items.length > 0;
  const burst = await Stack.with(async (stack) => {
    const [allocator] = await Promise.all(["allocator", ...BYSTANDERS].map(stack.serve));
    const urls = [`http://${allocator.endpoints.allocatorGrpc}`];
    // Warmed up before Kubernetes is attached, and gone again by then.
    await stack.fill("arena", 3 * BURST);
    await runLoad(urls, { fleet: "arena", callers: CALLERS, requests: 3 * BURST });
    await stack.release("arena", BURST);
    const { endpoints } = await stack.serve("kube-resources");
    const isInStep = async () =>
      /^matchyard_status_backlog 0$/m.test(await (await fetch(`${endpoints.health}/metrics`)).text());
    await until(
      async () => (await list({ limit: "1" })).metadata.remainingItemCount === BURST - 1 && (await isInStep()),
      "the objects",
    );
    await stack.settle();
    const load = await runLoad(urls, { fleet: "arena", callers: CALLERS, requests: BURST });
    const endMs = performance.now();
    await until(async () => (await isInStep()) && !(await remain("Ready")), "the statuses");
    return { ...load, catchUpSeconds: (performance.now() - endMs) / 1000 };
  });
  const updatesPerSecond = await baseline(client, (await list({})).items);
  client.close();
  return { burst, updatesPerSecond };
}

export async function withKubernetes() {
  // Fetched now, since the cluster's network has no route out.
  await findNatsServer();
  const scratch = mkdtempSync(join(tmpdir(), "bench-"));
  const env = { ...process.env, CLUSTER_DIR: join(scratch, "k") };
  const rig = (...args) => run("bash", [here("../../infra/rig/cluster.sh"), ...args], { env });
  try {
    await rig("up");
    return JSON.parse((await rig("exec", process.execPath, here("kubernetes.mjs"))).stdout);
  } finally {
    await rig("down");
    rmSync(scratch, { recursive: true, force: true });
  }
}

if (process.argv[1] === here("kubernetes.mjs")) console.log(JSON.stringify(await measure()));
