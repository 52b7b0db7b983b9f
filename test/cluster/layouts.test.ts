// The running release is switched to the compact layout and back, while matches and matchmakers go on.
import { afterAll, expect, test } from "vitest";
import { seriesOf } from "../support/metrics.ts";
import { startLoad, watchPodUids } from "./load.ts";
import { expectPromisesKept, serviceSince } from "./promises.ts";
import {
  admitting,
  allocateByKubectl,
  apply,
  cli,
  eventually,
  gameFleet,
  gameNamespace,
  get,
  grpcMatchmaker,
  installRelease,
  kubectl,
  lifeOf,
  list,
  may,
  play,
  RELEASE,
  readyServers,
  SYSTEM,
  startFleet,
} from "./support.ts";

const namespace = gameNamespace();
const nameOf = ({ metadata }) => metadata.name;
const servicePods = () => list("pods", "-n", SYSTEM, "-l", "app.kubernetes.io/component!=nats");
const clusterIps = async () =>
  Object.fromEntries((await list("services", "-n", SYSTEM)).map((each) => [nameOf(each), each.spec.clusterIP]));

let mustRestore = false;

/** Resolves once the pods of the other layout have gone, and the webhook answers. */
async function switchTo(layout) {
  mustRestore = true;
  await installRelease("--set", `layout=${layout}`);
  const replicas = (await list("deployments", "-n", SYSTEM)).reduce((sum, { spec }) => sum + spec.replicas, 0);
  await expect.poll(servicePods, { interval: 1_000 }).toHaveLength(replicas);
  await admitting();
  mustRestore = layout === "compact";
}

// If the test fails half way, the other files still need the default layout.
afterAll(async () => {
  if (!mustRestore) return;
  await installRelease();
  await admitting();
});

async function expectServicesInTheirPods() {
  const checks = {};
  for (const pod of await servicePods()) {
    const path = `/api/v1/namespaces/${SYSTEM}/pods/${nameOf(pod)}:8080/proxy/metrics`;
    const text = await kubectl("get", "--raw", path);
    const families = text.match(/^# TYPE \w+/gm);
    expect(families).toEqual([...new Set(families)]);
    const checked = [...text.matchAll(/^agones_healthcheck_status\{check="(.+)"\}/gm)];
    checks[pod.spec.containers[0].name] = checked.map(([, name]) => name).sort();
  }
  expect(checks).toEqual({
    allocator: ["allocator", "api", "kube-resources", "sdk-gateway"],
    "kube-runtime": ["archivist", "autoscaler", "fleet", "kube-runtime", "lifecycle", "migration"],
    ping: ["ping"],
  });
  const path = `/api/v1/namespaces/${SYSTEM}/services/agones-controller-metrics-service:8080/proxy/metrics`;
  const desired = `agones_fleets_replicas_count{name=arena,namespace=${namespace},type=desired}`;
  expect(seriesOf(await kubectl("get", "--raw", path))).toMatchObject({ [desired]: 2 });
}

async function expectNoRightsToPodsBehindPorts() {
  const { spec } = await get("deployment", `${RELEASE}-allocator`, "-n", SYSTEM);
  const account = `${SYSTEM}:${spec.template.spec.serviceAccountName}`;
  const answers = await Promise.all(["get", "create", "delete"].map((verb) => may(account, verb, "pods", namespace)));
  expect(answers).toEqual(["no", "no", "no"]);
  expect(await may(account, "update", "gameservers", namespace)).toBe("yes");
}

/** A new fleet's server is allocated, played on and shut down, and is replaced. */
async function playOneMatch() {
  await expect(apply(namespace, gameFleet("wrong", 1, { ports: [{ containerPort: 0 }] }))).rejects.toThrow(
    /containerPort/i,
  );
  const [first] = await startFleet(namespace, "brief", 1);
  const selectors = [{ matchLabels: { "agones.dev/fleet": "brief" } }];
  const { status: match } = await allocateByKubectl(namespace, { selectors });
  expect(match).toMatchObject({ state: "Allocated", gameServerName: nameOf(first) });
  expect(await play(match, "hello")).toBe("ACK: hello");
  expect(await cli("logs", nameOf(first), "-n", namespace)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/\w/),
  });
  expect(await play(match, "SHUTDOWN")).toBe("ACK: SHUTDOWN");
  await eventually(() => get("pod", nameOf(first), "-n", namespace, "--ignore-not-found")).toBeUndefined();
  const [second] = await readyServers(namespace, 1, "brief");
  return second;
}

// A forwarded port would end with its pod, so the matchmakers need a route to the Service, as on the private cluster.
test.skipIf(process.env.CLUSTER_KUBECONFIG)(
  "the compact layout does all that the default does, and a change of layout ends no match",
  async () => {
    const podUids = watchPodUids(namespace);
    const arena = await startFleet(namespace, "arena", 2);
    const lasting = arena.map(nameOf);
    const lives = () => Promise.all(lasting.map((name) => lifeOf(namespace, name)));
    const before = { lives: await lives(), clusterIps: await clusterIps() };

    const load = startLoad(namespace, await grpcMatchmaker(namespace, `${before.clusterIps["agones-allocator"]}:443`));
    const { told } = load;
    const match = await load.startMatch("arena");
    load.startMatchmaker("arena");
    load.startSweeper(arena);

    const report = [];
    async function switchUnderLoad(layout) {
      const beganMs = Date.now();
      await switchTo(layout);
      const endedMs = Date.now();
      report.push(`To ${layout}: ${serviceSince(told, beganMs)}`);
      const served = () => told.writes.filter(({ askedMs }) => askedMs > endedMs).map(({ by }) => by);
      await eventually(() => [...new Set(served()), ...told.complaints].sort()).toEqual(["allocation", "game"]);
      expect(await clusterIps()).toEqual(before.clusterIps);
    }

    await switchUnderLoad("compact");
    const [replacement] = await Promise.all([
      playOneMatch(),
      expectServicesInTheirPods(),
      expectNoRightsToPodsBehindPorts(),
    ]);
    const fleets = await kubectl(
      "exec",
      "-n",
      SYSTEM,
      `service/${RELEASE}-api`,
      "--",
      "matchyard",
      "get",
      "fleets",
      "-A",
    );
    expect(fleets).toContain("brief");
    await switchUnderLoad("separate");
    await load.stop();
    console.log(report.join("\n"));

    const states = Object.fromEntries([...lasting, nameOf(replacement)].map((name) => [name, "Ready"]));
    await expectPromisesKept(namespace, told, { ...states, [match.gameServerName]: "Allocated" });
    expect(await lives()).toEqual(before.lives);
    expect([...podUids.values()].map(({ size }) => size)).toEqual([1, 1, 1, 1]);
  },
  600_000,
);
