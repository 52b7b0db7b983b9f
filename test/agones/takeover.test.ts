// docs/how-to/takeover.md, by its own commands, from Agones to Matchyard and back. The tests are steps of one story.

import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { credentials } from "@grpc/grpc-js";
import { afterAll, beforeAll, beforeEach, expect, onTestFailed, test } from "vitest";
import { parse, stringify } from "yaml";
import { isBlankBesidePods } from "../../services/kube-runtime/blank-log.ts";
import {
  ALLOCATION_POLICIES,
  AUTOSCALERS,
  FLEETS,
  GAME_SERVER_SETS,
  GAME_SERVERS,
  PODS,
} from "../../shared/agones/kube-objects.ts";
import { State } from "../../shared/domain/state.ts";
import { attempt, CHART, get, helm, IMAGE, kubectl, list, RELEASE, run, VALUES } from "../cluster/release.ts";
import { allocateByKubectl, eventually, fromFleet, secret } from "../cluster/support.ts";
import { grpcAllocator } from "../support/allocation.ts";
import { MAIN } from "../support/services.ts";
import { AGONES_SYSTEM, clearCluster, fleetObject, gameSpec, installAgones, serverObject, tell } from "./stand-in.ts";

const GAMES = "taken-over";
const NO_PLAYERS = { count: 0, capacity: 0, ids: null };
const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const BLOCKS = Array.from(
  readFileSync(`${ROOT}/docs/how-to/takeover.md`, "utf8").matchAll(/```sh\n(.*?)```/gs),
  ([, block]) => block,
);
const [PREPARE, STOP_AGONES, ADOPT, LOOK, ...WAY_BACK] = BLOCKS;

const folder = mkdtempSync(`${tmpdir()}/takeover-`);
const follow = (block) => run("bash", ["-euo", "pipefail", "-c", `cd "$0"\n${block}`, folder]);

let agones;
/** Servers by their part in the story, as Agones left them. */
const cast = {};
const now = (server) => agones.server(server.metadata.name);
const stateOf = async (server) => (await now(server))?.status.state;
const uidsOf = async (type) => (await agones.list(type)).map(({ metadata }) => metadata.uid).sort();
const patch = (target, body) => kubectl("patch", "-n", GAMES, target, "--type=merge", "-p", JSON.stringify(body));

/** Asks the game for its run, five times a second. An answer that is missing or another one is kept. */
function play(server) {
  const match = { answers: new Set(), isOver: false, ended: undefined };
  match.ended = (async () => {
    for (let turn = 0; turn < 5_000 && !match.isOver; turn++) {
      match.answers.add(await tell(server, "turn", { tries: 5 }).catch(String));
      await sleep(200);
    }
  })();
  return match;
}
const matches = [];

function writeValues() {
  const values = parse(readFileSync(VALUES, "utf8"));
  const image = (name) => ({ repository: name.replace(/:[^:]+$/, ""), tag: name.split(":").at(-1) });
  values.image = image(IMAGE);
  if (process.env.CLUSTER_NATS_IMAGE) values.nats.image = image(process.env.CLUSTER_NATS_IMAGE);
  // So few ports that a new server would soon be given one that is taken.
  values.gameservers = { namespaces: [GAMES], minPort: 7000, maxPort: 7009 };
  writeFileSync(`${folder}/matchyard-values.yaml`, stringify(values));
  symlinkSync(`${ROOT}/infra`, `${folder}/infra`);
}

beforeAll(async () => {
  writeValues();
  await clearCluster(GAMES);
  agones = await installAgones(GAMES);
  const spec = gameSpec({ players: { initialCapacity: 8 } });
  await agones.create(FLEETS, fleetObject("duel", 3, spec));
  await agones.create(FLEETS, fleetObject("rolling", 1));
  await agones.create(FLEETS, fleetObject("emptied", 1));
  await agones.create(GAME_SERVERS, serverObject({ name: "classic", annotations: { "stand-in/classic": "true" } }));
  await agones.create(GAME_SERVERS, serverObject({ name: "odd", annotations: { "agones.dev/auto-ready": "maybe" } }));
  await agones.settle();
  cast.match = await agones.allocate("duel", { match: "final" });
  cast.old = await agones.allocate("rolling");
  [cast.reserved, cast.ready] = (await agones.servers("duel")).filter(({ status }) => status.state === "Ready");
  [cast.classic, cast.odd] = await Promise.all(["classic", "odd"].map(agones.server));
  matches.push(play(cast.match), play(cast.old));
  await tell(cast.match, 'PATCH /v1beta1/counters/rooms {"countDiff":2}');
  await tell(cast.match, 'POST /v1beta1/lists/players:addValue {"value":"ann"}');
  await tell(cast.match, 'POST /alpha/player/connect {"playerID":"ann"}');
  await tell(cast.reserved, 'POST /reserve {"seconds":3600}');
  await patch("fleet/rolling", { spec: { template: { metadata: { labels: { build: "2" } } } } });
  // Its old set has no member left, but a match still names it as its owner.
  cast.detached = await agones.allocate("emptied");
  await patch(`gs/${cast.detached.metadata.name}`, { metadata: { labels: { "agones.dev/gameserverset": null } } });
  await patch("fleet/emptied", { spec: { replicas: 0, template: { metadata: { labels: { build: "2" } } } } });
  const policy = { type: "Buffer", buffer: { bufferSize: 2, minReplicas: 3, maxReplicas: 4 } };
  await agones.create(AUTOSCALERS, {
    ...{ apiVersion: "autoscaling.agones.dev/v1", kind: "FleetAutoscaler", metadata: { name: "duel" } },
    spec: { fleetName: "duel", policy, sync: { type: "FixedInterval", fixedInterval: { seconds: 3600 } } },
  });
  await agones.create(ALLOCATION_POLICIES, {
    ...{ apiVersion: "multicluster.agones.dev/v1", kind: "GameServerAllocationPolicy", metadata: { name: "here" } },
    spec: { priority: 1, weight: 100 },
  });
  await agones.settle();
});

beforeEach(() =>
  onTestFailed(async () => {
    const logs = ["logs", "-n", AGONES_SYSTEM, "-l", "app.kubernetes.io/name=matchyard", "--prefix", "--tail=15"];
    for (const args of [["get", "pods,fleets,gss,gs", "-A"], logs])
      console.error((await attempt("kubectl", args)).stdout);
  }),
);

afterAll(async () => {
  for (const match of matches) match.isOver = true;
  await Promise.all(matches.map(({ ended }) => ended));
  agones?.client.close();
  await clearCluster(GAMES);
  rmSync(folder, { recursive: true });
});

const KINDS = [FLEETS, GAME_SERVER_SETS, GAME_SERVERS, PODS];
const progress = async () => (await get("configmap", "matchyard-takeover", "-n", AGONES_SYSTEM)).data;

const looksLost = () =>
  isBlankBesidePods({
    client: agones.client,
    reader: { state: new State("empty") },
    settings: { "kube.takeOverFrom": AGONES_SYSTEM },
    signal: new AbortController().signal,
  });

test("`takeover check` says beforehand what would be left alone, and changes nothing", async () => {
  const versions = async () => (await agones.servers()).map(({ metadata }) => metadata.resourceVersion);
  const before = await versions();
  const { code, stdout } = await attempt(process.execPath, [MAIN, "takeover", "check"]);
  expect(code).toBe(1);
  expect(stdout).toMatch(/would be adopted\.\n +gs\/taken-over\/odd .*auto-ready.*\n\n/);
  expect(stdout).toMatch(/Helm values that are set: [1-9]/);
  expect(stdout).toMatch(/status\.desiredReplicas.*\n +fleet\/taken-over\/duel\n/);
  expect(await versions()).toEqual(before);
});

test("a prepared Matchyard touches nothing, and Helm no longer finds Agones", async () => {
  expect(await looksLost()).toBe(false);
  await follow(PREPARE);
  await eventually(progress).toMatchObject({ phase: "waiting", waitingFor: "the Helm value takeover is not active" });
  expect(JSON.stringify(await agones.servers())).not.toContain("matchyard.dev/baseline");
  expect((await attempt("helm", ["uninstall", "agones", "-n", AGONES_SYSTEM, "--dry-run"])).stderr).toContain(
    "not found",
  );
});

test("an interrupted adoption keeps everything as it was, with what sidecars wrote while nobody was in charge", async () => {
  const uids = await Promise.all(KINDS.map(uidsOf));
  // What applying its file again does under Agones.
  const { ports } = cast.classic.spec;
  await patch("gs/classic", { spec: { ports: ports.map(({ name, containerPort }) => ({ name, containerPort })) } });
  await follow(STOP_AGONES);
  await tell(cast.classic, "POST /allocate");
  await expect.poll(() => stateOf(cast.classic)).toBe("Allocated");
  const before = await agones.servers();
  // Without the runtime's word on the pods, the adoption cannot become whole. Both its runs are killed there.
  // It is stopped through Helm, since the page's `helm upgrade` would undo a `kubectl scale`.
  const inSystem = (...args) => kubectl("-n", AGONES_SYSTEM, ...args);
  const withoutRuntime = ["--reuse-values", "--set=services.kube-runtime.replicas=0"];
  await helm("upgrade", RELEASE, CHART, "-n", AGONES_SYSTEM, ...withoutRuntime);
  await expect.poll(() => inSystem("get", "pods", "-l", "app.kubernetes.io/component=kube-runtime")).toBe("");
  const adopted = follow(ADOPT);
  await eventually(progress).toMatchObject({ phase: "adopting", waitingFor: expect.stringContaining("every pod") });
  await expect.poll(async () => (await allocateByKubectl(GAMES, { selectors: [{}] })).status.state).toBe("UnAllocated");
  await inSystem("delete", "pods", "-l", "app.kubernetes.io/component=kube-resources", "--grace-period=1");
  await inSystem("scale", "deployment/matchyard-kube-runtime", "--replicas=1");
  await adopted;
  expect(await follow(LOOK)).toMatch(/NotAdopted +gameserver\/odd .*auto-ready/);
  await eventually(progress).toEqual({ stage: "active", phase: "done", leftAlone: "1" });

  const written = async () =>
    (await agones.servers()).filter((each) => each.metadata.annotations["matchyard.dev/baseline"]);
  await expect.poll(written).toHaveLength(before.length - 1);
  for (const { metadata, spec, status } of before) {
    const { uid, labels = {}, annotations } = metadata;
    const after = await agones.server(metadata.name);
    const untracked = metadata.name === "odd" ? null : NO_PLAYERS;
    const players = status.players ? { ...status.players, ids: status.players.ids ?? [] } : untracked;
    expect({ labels: {}, ...after.metadata }).toMatchObject({ uid, labels, annotations });
    const whole = metadata.name === "classic" ? { ...spec, ports } : spec;
    expect([after.spec, after.status]).toEqual([whole, { ...status, players }]);
  }
  await expect
    .poll(async () => (await get("fleetautoscaler", "duel", "-n", GAMES)).status)
    .toMatchObject({ ableToScale: true, desiredReplicas: 3 });
  await expect
    .poll(async () => (await get("fleet", "duel", "-n", GAMES)).status)
    .toMatchObject({ desiredReplicas: 3, readyReplicas: 1, reservedReplicas: 1, allocatedReplicas: 1, allocations: 1 });
  expect(await Promise.all(KINDS.map(uidsOf))).toEqual(uids);
});

test("from now on an empty log is a lost one, though every pod has Agones's sidecar", async () => {
  expect(await looksLost()).toBe(true);
});

test("a matchmaker allocates at its old address with its old certificates, and the old sidecar sees it", async () => {
  const [service, client, ca] = await Promise.all([
    get("service", "agones-allocator", "-n", AGONES_SYSTEM),
    secret(GAMES, "allocator-client.default"),
    secret(AGONES_SYSTEM, "allocator-tls-ca"),
  ]);
  const allocate = grpcAllocator(
    { allocatorGrpc: `${service.spec.clusterIP}:443` },
    credentials.createSsl(ca["tls-ca.crt"], client["tls.key"], client["tls.crt"]),
    { "grpc.ssl_target_name_override": `agones-allocator.${AGONES_SYSTEM}.svc` },
  );
  const request = { namespace: GAMES, ...fromFleet("duel"), metadata: { labels: { match: "second" } } };
  await expect.poll(() => allocate(request)).toMatchObject({ reply: { gameServerName: cast.ready.metadata.name } });
  await expect
    .poll(async () => JSON.parse(await tell(cast.ready, "GET /gameserver")))
    .toMatchObject({ object_meta: { labels: { match: "second" } }, status: { state: "Allocated" } });
});

test("the autoscaler's new server has our sidecar, a free port and no rights", async () => {
  const known = Object.values(cast).map(({ metadata }) => metadata.name);
  const added = async () => (await agones.servers("duel")).find(({ metadata }) => !known.includes(metadata.name));
  await expect.poll(async () => (await added())?.status.state).toBe("Ready");
  cast.ours = await added();
  expect(cast.ours.status.ports[0].port).toBeGreaterThan(7006);
  expect((await agones.pod(cast.ours.metadata.name)).spec.serviceAccountName).toBe("matchyard-sdk");
  const may = (account) =>
    attempt("kubectl", [
      "auth",
      "can-i",
      "patch",
      "gameservers",
      "-n",
      GAMES,
      `--as=system:serviceaccount:${GAMES}:${account}`,
    ]);
  expect([(await may("matchyard-sdk")).stdout, (await may("agones-sdk")).stdout]).toEqual(["no\n", "yes\n"]);
  const { status } = await allocateByKubectl(GAMES, { selectors: [{ matchLabels: { "agones.dev/fleet": "duel" } }] });
  expect(status.gameServerName).toBe(cast.ours.metadata.name);
  matches.push(play(cast.ours));
});

test("the old sidecars' writes reach the log", async () => {
  await tell(cast.match, 'PUT /metadata/label {"key":"round","value":"2"}');
  await tell(cast.match, 'PUT /metadata/annotation {"key":"score","value":"1:0"}');
  await tell(cast.match, 'PATCH /v1beta1/counters/rooms {"countDiff":1}');
  await tell(cast.match, 'POST /v1beta1/lists/players:addValue {"value":"bob"}');
  // An allocation is answered from the log alone.
  const selector = {
    gameServerState: "Allocated",
    matchLabels: { "agones.dev/sdk-round": "2" },
    lists: { players: { containsValue: "bob" } },
  };
  await expect
    .poll(async () => (await allocateByKubectl(GAMES, { selectors: [selector] })).status)
    .toMatchObject({
      gameServerName: cast.match.metadata.name,
      metadata: { annotations: { "agones.dev/sdk-score": "1:0" } },
      counters: { rooms: { count: 3 } },
      lists: { players: { values: ["ann", "bob"] } },
    });
  // Only the log turns RequestReady into Ready.
  await tell(cast.reserved, 'POST /reserve {"seconds":1}');
  await tell(cast.classic, "POST /ready");
  await expect.poll(() => Promise.all([cast.reserved, cast.classic].map(stateOf))).toEqual(["Ready", "Ready"]);
});

test("servers end through the old sidecar, or by deletion, and no finalizer stays", async () => {
  await tell(cast.classic, "POST /unhealthy");
  await expect.poll(async () => (await now(cast.classic)).status.reason).toBe("Edited");
  const sets = () => list("gameserversets", "-n", GAMES, "-l", "agones.dev/fleet=emptied");
  expect([(await sets()).length, await stateOf(cast.detached)]).toEqual([2, "Allocated"]);
  await tell(cast.detached, "EXIT");
  await kubectl("delete", "gs", "classic", "odd", "-n", GAMES, "--wait=false");
  await tell(cast.ready, "POST /shutdown");
  const gone = [cast.classic, cast.odd, cast.ready, cast.detached];
  await expect.poll(() => Promise.all(gone.map(stateOf))).toEqual(gone.map(() => undefined));
  await eventually(sets).toHaveLength(1);
  await expect
    .poll(async () => (await agones.servers("duel")).filter(({ status }) => status.state === "Ready"))
    .toHaveLength(2);
});

test("the way back leaves Agones in charge, and every match has had one unbroken run", async () => {
  const idle = (await agones.servers("duel")).find(
    ({ metadata, status }) => status.state === "Ready" && metadata.uid !== cast.reserved.metadata.uid,
  );
  await agones.create(GAME_SERVERS, serverObject({ name: "timed" }));
  await expect.poll(async () => (await agones.server("timed")).status.state).toBe("Ready");
  await tell(await agones.server("timed"), 'POST /reserve {"seconds":45}');
  for (const block of WAY_BACK) await follow(block);
  expect(readFileSync(`${folder}/in-play.txt`, "utf8").match(/^\S+ \S+/gm)).toEqual(
    [cast.ours.metadata.name, "timed"].map((name) => `${GAMES} ${name}`),
  );
  await agones.admitting();
  await agones.settle();
  expect(
    await list("pods,persistentvolumeclaims", "-n", AGONES_SYSTEM, "-l", "app.kubernetes.io/name=matchyard"),
  ).toEqual([]);
  expect((await get("service", "agones-allocator", "-n", AGONES_SYSTEM)).spec.selector).toEqual({
    "multicluster.agones.dev/role": "allocator",
  });
  expect(JSON.stringify(await agones.servers())).not.toContain("matchyard.dev/baseline");
  expect([await now(idle), await agones.server("timed")]).toEqual([undefined, undefined]);
  expect((await agones.servers("duel")).map(({ status }) => status.state).sort()).toEqual([
    "Allocated",
    "Allocated",
    "Ready",
    "Ready",
  ]);
  expect(await Promise.all([cast.match, cast.old, cast.ours].map(stateOf))).toEqual([
    "Allocated",
    "Allocated",
    "Allocated",
  ]);
  expect(matches.map(({ answers }) => [...answers])).toEqual(Array(3).fill([expect.stringMatching(/^[0-9a-f-]{36}$/)]));
});
