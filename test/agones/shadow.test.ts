// The chart with shadow.enabled, beside the stand-in for Agones. The tests follow one another.
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, beforeEach, expect, onTestFailed, test } from "vitest";
import { EVENTS, FLEETS, GAME_SERVERS, NODES, pathOf } from "../../shared/agones/kube-objects.ts";
import {
  attempt,
  chartArguments,
  diagnosis,
  ensureNamespaces,
  eventually,
  forward,
  helm,
  installRelease,
  kubectl,
  list,
  RELEASE,
  SYSTEM,
  secret,
  startServices,
  stopServices,
} from "../cluster/support.ts";
import { temporaryFolder } from "../support/folders.ts";
import { clearCluster, installAgones, serverObject } from "./stand-in.ts";

const CLI = fileURLToPath(new URL("../../dist/services/tools/cli/main.js", import.meta.url));
const GAMES = "shadowed";
const MIGRATED = "Node migration occurred";
/** The cluster has one node, so each match is given an address of its own on it. */
const ADDRESSES = { blip: "203.0.113.1", moved: "203.0.113.2", unseen: "203.0.113.3" };
/** The usual one, which no test outlasts. */
const LONG_GRACE = ["--set", "settings.migration\\.allocatedGraceSeconds=600"];

let agones;
let node;
let untouched;
const matches = {};

function addressesWithout(lacking) {
  const external = Object.values(ADDRESSES).filter((address) => !lacking.includes(address));
  return [...node.status.addresses, ...external.map((address) => ({ type: "ExternalIP", address }))];
}

async function setAddresses(...lacking) {
  const addresses = addressesWithout(lacking);
  const path = `${pathOf(NODES, undefined, node.metadata.name)}/status`;
  await agones.client.request(path, { method: "PATCH", body: { status: { addresses } } });
}

/** The version and the writers of everything that is Agones's, and the names of what a release could add. */
async function footprint() {
  const ofAgones = await list("fleets,gameserversets,gameservers,serviceaccounts,secrets,pdb", "-n", GAMES);
  const shared = await list("crds,mutatingwebhookconfigurations,validatingwebhookconfigurations,priorityclasses");
  const pods = await list("pods", "-n", GAMES, "--show-managed-fields");
  return {
    versions: [...ofAgones, ...shared].map(
      ({ kind, metadata }) => `${kind} ${metadata.name} ${metadata.resourceVersion}`,
    ),
    podWriters: pods.map(({ metadata }) => metadata.managedFields.map(({ manager }) => manager)),
    apiServices: await kubectl("get", "apiservices", "-o", "name"),
  };
}

/** One connection to the api, for the rest of the test. */
async function connect() {
  const [server, { token }] = await Promise.all([forward("api", 8470), secret(SYSTEM, `${RELEASE}-api`)]);
  const env = { MATCHYARD_SERVER: server, MATCHYARD_TOKEN: `${token}` };
  const cli = (...args) => attempt(process.execPath, [CLI, ...args], { env });
  const text = async (...args) => {
    const { code, stdout, stderr } = await cli(...args);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  return { cli, text, json: async (...args) => JSON.parse(await text(...args, "-o", "json")) };
}

const outcomes = ({ matches: found }) =>
  Object.fromEntries(
    found.map(({ address, cause, outcome }) => [
      Object.keys(ADDRESSES).find((name) => ADDRESSES[name] === address),
      `${cause} ${outcome}`,
    ]),
  );

const dropVolumes = () => kubectl("delete", "pvc", "--all", "-n", SYSTEM, "--wait=true");

beforeAll(async () => {
  await ensureNamespaces(SYSTEM);
  await dropVolumes();
  agones = await installAgones(GAMES);
  [node] = await list("nodes");
  await agones.startFleet("arena", 3);
  await setAddresses();
  for (const [name, address] of Object.entries(ADDRESSES)) {
    const server = await agones.allocate("arena");
    const addresses = addressesWithout([]);
    matches[name] = await agones.enter({ ...server, status: { ...server.status, address, addresses } }, "Allocated");
  }
  // So that no replacement is started.
  await agones.client.request(pathOf(FLEETS, GAMES, "arena"), { method: "PATCH", body: { spec: { replicas: 0 } } });
  const odd = serverObject({ name: "odd" });
  odd.spec.ports[0].container = "absent";
  await agones.create(GAME_SERVERS, { ...odd, status: { ...odd.status, state: "Error" } });
  await agones.settle();
  untouched = await footprint();
  await installRelease("--set", "shadow.enabled=true,services.shadow.replicas=2", ...LONG_GRACE);
}, 300_000);

beforeEach(() => onTestFailed(async () => console.error(await diagnosis())));

afterAll(async () => {
  if (node) await setAddresses(...Object.values(ADDRESSES));
  agones?.client.close();
  await clearCluster(GAMES);
  await dropVolumes();
}, 120_000);

test("one value installs a recorder that sees everything, and can write nothing", async () => {
  const { cli, json } = await connect();
  const states = async () => (await json("get", "gs", "-n", GAMES)).items.map(({ status }) => status.state);
  await eventually(states).toEqual(["Allocated", "Allocated", "Allocated", "Error"]);
  const { status } = await json("get", "fleet", "arena", "-n", GAMES);
  expect(status).toMatchObject({ allocatedReplicas: 3, desiredReplicas: 0 });
  const refused = await cli("delete", "gs", matches.blip.metadata.name, "-n", GAMES);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("is a shadow") });

  const made = await list(
    "deployments,statefulsets,services,serviceaccounts",
    "-n",
    SYSTEM,
    "-l",
    "app.kubernetes.io/managed-by=Helm",
  );
  const names = new Set(made.map(({ metadata }) => metadata.name.replace("matchyard-", "")));
  expect(names).toEqual(new Set(["api", "archivist", "nats", "nats-routes", "shadow"]));
  const rights = async (account, namespace) => {
    const args = ["--list", "--no-headers", "-n", namespace, `--as=system:serviceaccount:${SYSTEM}:${account}`];
    const lines = (await kubectl("auth", "can-i", ...args)).split("\n");
    return lines.map((line) => line.replace(/\s+/g, " ").trim());
  };
  const reads = ["events", "nodes", "pods", "fleets.agones.dev", "gameservers.agones.dev", "gameserversets.agones.dev"];
  for (const namespace of [GAMES, SYSTEM]) {
    const accounts = ["default", ...["shadow", "api", "archivist", "nats"].map((name) => `matchyard-${name}`)];
    const [anyone, ...ours] = await Promise.all(accounts.map((account) => rights(account, namespace)));
    expect(ours.map((lines) => lines.filter((line) => !anyone.includes(line)).sort())).toEqual([
      reads.map((resource) => `${resource} [] [] [get list watch]`).sort(),
      ...[[], [], []],
    ]);
  }
  expect(await footprint()).toEqual(untouched);
});

test("the report tells kept from ended too and unknown, through lost Events and a restart", async () => {
  const { text, json } = await connect();
  const report = async (...args) => outcomes(await json("report", ...args));

  // This Event is lost, for now.
  await setAddresses(ADDRESSES.moved);
  const moved = await agones.enter(await agones.server(matches.moved.metadata.name), "Unhealthy");
  await setAddresses(ADDRESSES.moved, ADDRESSES.blip);
  expect(await agones.checkNodes()).toHaveLength(1);
  await agones.settle();
  await setAddresses(ADDRESSES.moved);
  await eventually(report).toEqual({ blip: "event kept", moved: "inferred unknown" });

  await eventually(async () => (await json("get", "gs", "-n", GAMES)).items.length).toBe(2);
  await agones.create(EVENTS, {
    metadata: { generateName: "late." },
    involvedObject: { kind: "GameServer", name: moved.metadata.name, namespace: GAMES, uid: moved.metadata.uid },
    ...{ type: "Warning", reason: "Unhealthy", message: `(combined from similar events): ${MIGRATED}`, count: 11 },
  });
  await eventually(report).toEqual({ blip: "event kept", moved: "event unknown" });

  await stopServices("shadow");
  await setAddresses(ADDRESSES.moved, ADDRESSES.unseen);
  await agones.checkNodes();
  await agones.settle();
  await startServices("shadow");
  await eventually(report).toMatchObject({ unseen: "event unknown" });
  await setAddresses(ADDRESSES.moved);

  // The node is still read after the restart, though no server is left on it.
  const isRead = async () =>
    JSON.parse((await text("events", `node/${node.metadata.name}`, "-o", "json")).trim().split("\n").at(-1)).type;
  await eventually(isRead).toBe("NodeRead");

  const file = `${temporaryFolder()}/shadow.gz`;
  await text("export", file, "--redact");
  const name = matches.blip.metadata.name;
  const [usual, strict, table, whatIf, explained, events] = await Promise.all([
    report(file),
    report(file, "--set", "migration.allocatedGraceSeconds=0", "--set", "migration.confirmations=1"),
    text("report", file),
    json("replay", file, "--set", "migration.allocatedGraceSeconds=600"),
    text("explain", `gs/${name}`, "-n", GAMES),
    text("events", "-n", GAMES, "-o", "json"),
    text("replay", file, "--verify"),
  ]);
  expect(usual).toEqual({ blip: "event kept", moved: "event unknown", unseen: "event unknown" });
  expect(strict).toEqual({ blip: "event endedToo", moved: "event endedToo", unseen: "event endedToo" });
  expect(table).toMatch(/Agones ended 3 matches.*203\.0\.113\.1 was back after/s);
  expect(whatIf).toMatchObject({ matchesSaved: 1, matchesLost: 0, unknown: 2 });
  expect(explained).toMatch(/\(NodeMigration\)\. A match was on it.*had its address again/s);
  // Two recorders saw most of this, and each thing is logged once.
  const times = (type) => events.split(`"type":"${type}"`).length - 1;
  expect(["GameServerCreated", "MarkedUnhealthy", "GameServerDeleted"].map(times)).toEqual([3, 3, 3]);
  // The others have one too if their Event was slow.
  const explanations = events.split("\n").filter((line) => line.includes('"type":"EndingExplained"'));
  expect(explanations.filter((line) => line.includes(moved.metadata.name))).toHaveLength(1);
});

test("the release cannot be switched to control the cluster, nor an ordinary one installed", async () => {
  const { code, stderr } = await attempt("helm", ["upgrade", RELEASE, ...chartArguments(), "-n", SYSTEM]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("this release is a shadow")]);
  const before = await footprint();
  await helm("uninstall", RELEASE, "-n", SYSTEM);
  const ordinary = await attempt("helm", ["install", RELEASE, ...chartArguments(), "-n", SYSTEM, "--take-ownership"]);
  expect(ordinary).toMatchObject({ code: 1, stderr: expect.stringContaining("Agones runs this cluster") });
  expect(await footprint()).toEqual(before);
});
