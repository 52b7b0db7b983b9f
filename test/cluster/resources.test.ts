// kubectl and the log, in both directions.
import { expect, test } from "vitest";
import {
  allocateByGrpc,
  apply,
  cli,
  eventually,
  fromFleet,
  gameFleet,
  gameNamespace,
  gameServer,
  get,
  kubectl,
  kubectlWith,
  list,
  NO_CAPACITY,
  play,
  podsOf,
  readyServers,
  runningPod,
  SYSTEM,
  servers,
  startFleet,
  startServices,
  stopServices,
} from "./support.ts";

const namespace = gameNamespace();
const doomed = gameNamespace();
const here = (...args) => kubectl(...args, "-n", namespace);
const objectOf = (name) => get("gs", name, "-n", namespace);
const seenByGame = async (server) => JSON.parse(await play(server, "GAMESERVER"));
const patchStatus = (name, status) => here("patch", "gs", name, "--type=merge", "-p", `{"status":${status}}`);
const everything = async (where = namespace) =>
  (await list("fleets,gss,gs,pods", "-n", where)).map(({ kind, metadata }) => `${kind}/${metadata.name}`);
const withLabel = (key, value) => ({ gameServerSelectors: [{ matchLabels: { [key]: value } }] });
const logged = async (...args) => JSON.parse((await cli(...args, "-n", namespace, "-o", "json")).stdout);

test("edits reach the game and selectors, and none undoes an allocation, racing it or made while nobody listens", async () => {
  const counts = { counters: { seats: { count: 0, capacity: 4 } }, lists: { players: { values: ["ann"] } } };
  const [first, second, third] = await startFleet(namespace, "arena", 3, counts);
  const [a, b, c] = [first, second, third].map(({ metadata }) => metadata.name);
  const [set] = await list("gss", "-n", namespace);
  expect(first.metadata).toMatchObject({
    finalizers: ["agones.dev/controller"],
    ownerReferences: [{ uid: set.metadata.uid }],
  });

  await play(first, "WATCH");
  await here("label", "gs", a, "mode=duel");
  await here("annotate", "gs", a, "map=pier");
  await eventually(() => here("logs", a, "-c", "game")).toMatch(/watch: .*"map","pier".*"mode","duel"/);
  expect((await allocateByGrpc(namespace, withLabel("mode", "duel"))).reply.gameServerName).toBe(a);

  await here("label", "gs", b, "mode=race");
  await eventually(async () => (await seenByGame(second)).objectMeta.labelsMap).toContainEqual(["mode", "race"]);
  let racing = true;
  const edits = (async () => {
    let count = 0;
    while (racing && count < 200) await here("label", "gs", b, `edit=${++count}`, "--overwrite");
    return String(count);
  })();
  expect((await allocateByGrpc(namespace, withLabel("mode", "race"))).reply.gameServerName).toBe(b);
  racing = false;
  const edit = await edits;
  await eventually(() => logged("get", "gs", b)).toMatchObject({
    metadata: { labels: { edit } },
    status: { state: "Allocated" },
  });

  await stopServices("kube-resources");
  expect((await allocateByGrpc(namespace, fromFleet("arena"))).reply.gameServerName).toBe(c);
  await here("label", "gs", c, "late=yes");
  expect((await objectOf(c)).status.state).toBe("Ready");
  await startServices("kube-resources");
  await eventually(() => objectOf(c)).toMatchObject({
    metadata: { labels: { late: "yes" } },
    status: { state: "Allocated" },
  });
  await eventually(async () => (await seenByGame(third)).objectMeta.labelsMap).toContainEqual(["late", "yes"]);
  expect((await allocateByGrpc(namespace, fromFleet("arena"))).code).toBe(NO_CAPACITY);
  await eventually(async () => (await get("fleet", "arena", "-n", namespace)).status).toMatchObject({
    allocatedReplicas: 3,
    allocations: 3,
  });
});

test("state, counters and lists can be written directly, to the last digit", async () => {
  const [
    {
      metadata: { name },
    },
  ] = await servers(namespace);
  await eventually(async () => (await objectOf(name)).status.state).toBe("Allocated");
  await patchStatus(
    name,
    '{"state":"Ready","counters":{"seats":{"count":2,"capacity":9223372036854775807}},"lists":{"players":{"values":["bo"]}}}',
  );
  await eventually(async () => (await logged("get", "gs", name)).status.state).toBe("Ready");
  const { reply } = await allocateByGrpc(namespace, fromFleet("arena"));
  expect(reply).toMatchObject({
    gameServerName: name,
    counters: { seats: { count: "2", capacity: "9223372036854775807" } },
    lists: { players: { values: ["bo"] } },
  });
  await eventually(async () => (await objectOf(name)).status).toMatchObject({
    state: "Allocated",
    counters: { seats: { capacity: 2n ** 63n - 1n } },
  });
  await eventually(async () => (await get("fleet", "arena", "-n", namespace)).status.counters.seats.capacity).toBe(
    2n ** 63n - 1n,
  );

  await patchStatus(name, '{"state":"Starting"}');
  await eventually(() => here("describe", "gs", name)).toMatch(/EditIgnored.*only Matchyard sets it/);
  await eventually(async () => (await objectOf(name)).status.state).toBe("Allocated");
});

test("kubectl scale sets a fleet's size, and nothing is written once all is in step", async () => {
  await here("scale", "fleet", "arena", "--replicas=4");
  const [{ metadata: added }] = await readyServers(namespace, 1);
  // The kubelet may report the pod's start and address after the game is Ready, which is one more write.
  await runningPod(namespace, added.name);
  await eventually(async () => (await objectOf(added.name)).status.addresses.map(({ type }) => type)).toContain(
    "PodIP",
  );
  await eventually(async () =>
    (await list("gss", "-n", namespace)).map(({ spec, status }) => [spec.replicas, status.readyReplicas]),
  ).toEqual([[4, 1]]);
  for (const { metadata } of await podsOf("kube-resources")) {
    const metrics = () =>
      kubectl("get", "--raw", `/api/v1/namespaces/${SYSTEM}/pods/${metadata.name}:8080/proxy/metrics`);
    await eventually(metrics).toMatch(/^matchyard_status_lag_seconds 0\n.*^matchyard_status_backlog 0$/ms);
  }
  const versions = async () => (await list("gs", "-n", namespace)).map(({ metadata }) => metadata.resourceVersion);
  const before = await versions();
  await stopServices("kube-resources");
  await startServices("kube-resources");
  // An edit that has gone round shows that the new process has looked at everything.
  await here("annotate", "fleet", "arena", "looked=yes");
  await eventually(async () => (await logged("get", "fleet", "arena")).metadata.annotations.looked).toBe("yes");
  expect(await versions()).toEqual(before);
});

test("deleting a Fleet leaves nothing, in the background or the foreground; orphaning it ends no match", async () => {
  await here("delete", "fleet", "arena");
  await eventually(everything).toEqual([]);

  const [server] = await startFleet(namespace, "arena", 1);
  await here("delete", "fleet", "arena", "--cascade=orphan");
  await eventually(async () => (await logged("get", "fleet")).items).toEqual([]);
  expect(await play(server, "still there")).toBe("ACK: still there");
  await here("delete", "gss", "--all", "--cascade=foreground");

  await startFleet(namespace, "arena", 1);
  await here("delete", "fleet", "arena", "--cascade=foreground");
  await eventually(everything).toEqual([]);
  await eventually(async () => (await logged("get", "fleet,gss,gs")).items).toEqual([]);
});

test("a name that is deleted and made again, even from a printed copy, is a new server", async () => {
  await apply(namespace, gameServer("solo"));
  await readyServers(namespace, 1);
  await allocateByGrpc(namespace);
  await eventually(async () => (await objectOf("solo")).status.state).toBe("Allocated");
  const old = await objectOf("solo");
  const printed = await here("get", "gs", "solo", "-o", "yaml");
  await here("delete", "gs", "solo");
  expect(await everything()).toEqual([]);
  await kubectlWith(printed, "create");
  const [again] = await readyServers(namespace, 1);
  expect(again.metadata.uid).not.toBe(old.metadata.uid);
  expect((await seenByGame(again)).objectMeta.uid).toBe(again.metadata.uid);
  await play(again, "SHUTDOWN");
  await eventually(everything).toEqual([]);
});

test("deleting a namespace finishes, and the log forgets what was in it", async () => {
  await apply(doomed, gameFleet("arena", 1), gameServer("solo"));
  await readyServers(doomed, 2);
  await kubectl("delete", "namespace", doomed, "--timeout=120s");
  await eventually(
    async () => JSON.parse((await cli("get", "fleet,gss,gs", "-n", doomed, "-o", "json")).stdout).items,
  ).toEqual([]);
});
