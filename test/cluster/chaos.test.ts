import { expect, onTestFinished, test } from "vitest";
import { timedRecoveries } from "../support/under-faults.ts";
import { startLoad, watchPodUids } from "./chaos-load.ts";
import {
  admitting,
  cli,
  eventually,
  gameNamespace,
  get,
  lifeOf,
  list,
  NATS_SERVERS,
  play,
  RELEASE,
  run,
  SYSTEM,
  servers,
  startFleet,
} from "./support.ts";

const namespace = gameNamespace();
const SERVICES = ["kube-runtime", "kube-resources"];
const CLIENTS = ["allocation", "game", "user"];
const nameOf = ({ metadata }) => metadata.name;

async function containerOf(service) {
  const pods = await list("pods", "-n", SYSTEM, "-l", `app.kubernetes.io/component=${service}`);
  const [pod, ...others] = pods.filter(({ metadata }) => !metadata.deletionTimestamp);
  expect(others, `other pods of ${service}`).toEqual([]);
  return pod.status.containerStatuses[0];
}

/** From outside, because a container's first process ignores these signals from within. */
function signal(name, { containerID }) {
  const command = process.env.CLUSTER_SIGNAL;
  if (!command) throw new Error("set CLUSTER_SIGNAL to a command that, given SIGNAL CONTAINER_ID, signals its process");
  return run("bash", ["-c", `${command} "$@"`, "bash", name, containerID.replace(/^\w+:\/\//, "")]);
}

const lacking = (writes, objects) =>
  writes.filter(({ name, key }) => objects.find((each) => nameOf(each) === name)?.metadata.labels[key] !== "yes");

test("no promise is broken while kube-runtime and kube-resources are killed and paused under load", async () => {
  expect((await get("statefulset", `${RELEASE}-nats`, "-n", SYSTEM)).status.readyReplicas).toBe(NATS_SERVERS);
  const podUids = watchPodUids(namespace);
  const [arena] = await Promise.all([startFleet(namespace, "arena", 3), startFleet(namespace, "brief", 2)]);
  const lasting = arena.map(nameOf);
  const lives = () => Promise.all(lasting.map((name) => lifeOf(namespace, name)));
  const livesBefore = await lives();

  const load = await startLoad(namespace);
  const { told } = load;
  const matches = [await load.startMatch("arena"), await load.startMatch("arena")];
  // Two compete for the one server that is left.
  load.startMatchmaker("arena");
  load.startMatchmaker("arena");
  load.startUser(lasting);

  const writesSince = (sinceMs) =>
    told.writes.filter(({ name, askedMs }) => askedMs >= sinceMs && lasting.includes(name));
  const unheard = (writes) => CLIENTS.filter((client) => !writes.some(({ by }) => by === client));

  /** What has not yet succeeded with a request made after `sinceMs`, all the way to the other side. */
  async function stalled(sinceMs) {
    const all = await list("gameservers,pods", "-n", namespace);
    const objects = all.filter(({ kind }) => kind === "GameServer");
    const seenByGame = await play(matches[0], "GAMESERVER");
    const arrived = writesSince(sinceMs).filter((write) =>
      write.by === "user" ? seenByGame.includes(`"${write.key}"`) : lacking([write], objects).length === 0,
    );
    const fresh = objects.filter((each) => !lasting.includes(nameOf(each)) && each.status?.state === "Ready");
    return [
      ...told.complaints,
      ...unheard(arrived),
      ...all.map(nameOf).filter((name) => told.shutDown.includes(name)),
      ...(fresh.length === 2 ? [] : ["new servers"]),
    ];
  }
  const { times, recover } = timedRecoveries(stalled, 400);
  await eventually(() => stalled(0)).toEqual([]);

  for (const service of SERVICES) {
    const container = await containerOf(service);
    // So that the signal finds both services at work on a pod and an object.
    await load.useUp("brief");
    await recover(`kill -9 ${service}, from the kill`, async () => {
      await signal("KILL", container);
      await load.useUp("brief");
    });
    await eventually(() => containerOf(service)).toMatchObject({
      ready: true,
      lastState: { terminated: { containerID: container.containerID, exitCode: 137 } },
    });
  }

  for (const service of SERVICES) {
    const container = await containerOf(service);
    await load.useUp("brief");
    let paused = true;
    onTestFinished(async () => void (paused && (await signal("CONT", container))));
    await signal("STOP", container);
    const pausedMs = Date.now();
    await load.useUp("brief");
    // Each client is served meanwhile, for long enough that the pod would have gone by now.
    await eventually(() => [...told.complaints, ...unheard(writesSince(pausedMs + 3_000))]).toEqual([]);
    expect(await stalled(pausedMs)).toContain(told.shutDown.at(-1));
    await recover(`SIGSTOP ${service}, from SIGCONT`, async () => {
      await signal("CONT", container);
      paused = false;
    });
    expect((await containerOf(service)).containerID).toBe(container.containerID);
  }

  await load.stop();
  expect(told.complaints).toEqual([]);
  const inLog = async (...args) => (await cli(...args, "-n", namespace, "-o", "json")).stdout;
  const logged = async () => JSON.parse(await inLog("get", "gs")).items;
  const playing = matches.map(({ gameServerName }) => gameServerName);
  const states = Object.fromEntries(lasting.map((name) => [name, playing.includes(name) ? "Allocated" : "Ready"]));
  for (const read of [logged, () => servers(namespace)]) {
    await eventually(async () => {
      const objects = await read();
      const shown = Object.fromEntries(objects.map((each) => [nameOf(each), each.status.state]));
      return { lost: lacking(writesSince(0), objects), states: shown };
    }).toMatchObject({ lost: [], states });
  }

  // The log's history also has the servers that are gone.
  const allocations = told.writes.filter(({ by }) => by === "allocation");
  const events = (await inLog("events")).split("\n").filter((line) => line.includes('"type":"Allocated"'));
  const timesLogged = ({ name, key }) =>
    events.filter((line) => line.includes(name) && line.includes(`"${key}"`)).length;
  expect(allocations.filter((allocation) => timesLogged(allocation) !== 1)).toEqual([]);

  expect(await lives()).toEqual(livesBefore);
  for (const match of matches) expect(await play(match, "still there?")).toBe("ACK: still there?");

  // Five servers at first and one for each that shut down, each with one pod in all its life.
  const names = (await logged()).map(nameOf).sort();
  expect(names).toHaveLength(5);
  for (const kind of ["gameservers", "pods"]) expect((await list(kind, "-n", namespace)).map(nameOf)).toEqual(names);
  expect(Object.fromEntries([...podUids].map(([name, uids]) => [name, uids.size]))).toEqual(
    Object.fromEntries([...names, ...told.shutDown].map((name) => [name, 1])),
  );

  const verified = await cli("replay", "--verify");
  expect(verified.code, verified.stdout + verified.stderr).toBe(0);
  const count = (client) => told.writes.filter(({ by }) => by === client).length;
  times.push(`Checked ${allocations.length} allocations, ${count("game")} SDK labels and ${count("user")} edits.`);
  await admitting();
});
