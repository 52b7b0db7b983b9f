// kubectl, helm and the release under test. Nothing here needs a running test, so the global set-up can use it.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parse } from "yaml";
import { parseJson, stringifyJson } from "../../shared/support/json.ts";
import { getInPoll } from "./polling.ts";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

export const RELEASE = "matchyard";
/** The release's namespace. Its Deployments, Services and accounts are called `matchyard-SERVICE`. */
export const SYSTEM = "matchyard-system";
export const CHART = path("../../infra/helm/matchyard");
export const VALUES = path("values.yaml");
export const IMAGE = process.env.CLUSTER_IMAGE || "localhost/matchyard:test";

// These tests edit Nodes and delete things: they must never find their way to a cluster by accident.
if (!process.env.KUBECONFIG || process.env.CLUSTER_UNDER_TEST !== process.env.KUBECONFIG) {
  throw new Error("run these tests with `npm run test:cluster`");
}

/** Resolves however the program exits. */
export function attempt(program, args, { input = "", env = {} } = {}) {
  return new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve, reject) => {
    const child = spawn(program, args.map(String), { env: { ...process.env, ...env } });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"])
      child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
    child.on("error", reject).on("close", (code) => resolve({ code, ...output }));
    // A program that exits without reading its input is judged by its exit code.
    child.stdin.on("error", () => {}).end(input);
  });
}

/** Resolves with standard output, or rejects with standard error. */
export async function run(program, args, options = {}) {
  const { code, stdout, stderr } = await attempt(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} exited with ${code}: ${stderr}`);
  return stdout;
}

export const kubectl = (...args) => run("kubectl", args);
export const helm = (...args) => run("helm", args);

/** `kubectl get ARGS`, with int64 kept exact. With `--ignore-not-found`, what is absent is undefined. */
export async function get(...args) {
  const text = (await getInPoll(args)) ?? (await kubectl("get", ...args, "-o", "json"));
  return text.trim() ? parseJson(text) : undefined;
}

export const list = async (...args) => (await get(...args)).items;

/** `kubectl ARGS -f -`, given objects or the text of a file. */
export function kubectlWith(objects, ...args) {
  const input =
    typeof objects === "string"
      ? objects
      : [objects]
          .flat()
          .map((object) => stringifyJson(object))
          .join("\n");
  return run("kubectl", [...args, "-f", "-"], { input });
}

export const apply = (namespace, ...objects) => kubectlWith(objects.flat(), "apply", "-n", namespace);

export const ensureNamespaces = (...names) =>
  kubectlWith(
    names.map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } })),
    "apply",
  );

/** The release's own namespace, and the game namespaces of its values. */
export const ensureReleaseNamespaces = () =>
  ensureNamespaces(SYSTEM, ...parse(readFileSync(VALUES, "utf8")).gameservers.namespaces);

export function imageValues(key, image) {
  const [, repository, tag] = /^(.+):([^:/]+)$/.exec(image) ?? [];
  if (!tag) throw new Error(`${image} is not NAME:TAG`);
  return ["--set-string", `${key}.repository=${repository},${key}.tag=${tag},${key}.pullPolicy=IfNotPresent`];
}

/** Helm's arguments for the chart with the test's values and images. */
export const chartArguments = () => [
  CHART,
  ...["-f", VALUES, ...imageValues("image", IMAGE)],
  ...(process.env.CLUSTER_NATS_IMAGE ? imageValues("nats.image", process.env.CLUSTER_NATS_IMAGE) : []),
  ...(process.env.CLUSTER_LAYOUT ? ["--set", `layout=${process.env.CLUSTER_LAYOUT}`] : []),
  // The tag stays the same, so this is what rolls a rebuilt image out.
  ...["--set-string", `defaults.annotations.image-id=${process.env.CLUSTER_IMAGE_ID ?? "unknown"}`],
];

/** Installs or upgrades the release, with any further arguments for helm, and waits until it is ready. */
export async function installRelease(...args) {
  await helm("upgrade", "--install", RELEASE, ...chartArguments(), "-n", SYSTEM, "--wait", "--timeout=4m", ...args);
}

/** Resolves once the webhook answers. Its Service leads to a pod only a moment after that pod is ready. */
export async function admitting() {
  const probe = [
    "create",
    "--dry-run=server",
    "-n",
    "default",
    "-f",
    path("../../infra/example/kubernetes-fleet.yaml"),
  ];
  for (const endMs = Date.now() + 90_000; ; await sleep(250)) {
    const { code, stderr } = await attempt("kubectl", probe);
    if (code === 0) return;
    if (Date.now() > endMs) throw new Error(`the webhook does not answer: ${stderr}`);
  }
}

/** Pods, events and the ends of the logs, for a failure's report. */
export async function diagnosis() {
  const show = async (...args) => {
    const { stdout, stderr } = await attempt("kubectl", args);
    return `$ kubectl ${args.join(" ")}\n${stdout}${stderr}`;
  };
  const logs = ["logs", "-n", SYSTEM, "-l", `app.kubernetes.io/instance=${RELEASE}`, "--prefix", "--tail=25"];
  const parts = await Promise.all([
    show("get", "pods", "-A", "-o", "wide"),
    show("get", "fleets,gameservers", "-A"),
    show("get", "events", "-A", "--field-selector=type=Warning"),
    show(...logs, "--ignore-errors"),
  ]);
  return parts.join("\n");
}
