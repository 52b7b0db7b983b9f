import { expect, onTestFinished, test } from "vitest";
import { timedRecoveries } from "../support/under-faults.ts";
import { shows, startLoad, watchPodUids } from "./load.ts";
import { expectSnapshotStored } from "./nats.ts";
import { expectPromisesKept, lacking, loggedServers, serviceSince } from "./promises.ts";
import {
  admitting,
  eventually,
  gameNamespace,
  grpcMatchmaker,
  kubectl,
  lifeOf,
  list,
  play,
  podsOf,
  RELEASE,
  run,
  SYSTEM,
  startFleet,
} from "./support.ts";

const namespace = gameNamespace();
const SERVICES = ["kube-runtime", "kube-resources"];
const CLIENTS = ["allocation", "game", "user"];
const nameOf = ({ metadata }) => metadata.name;

const containersOf = async (service) => (await podsOf(service)).map(({ status }) => status.containerStatuses[0]);
const idsOf = (containers) => containers.map(({ containerID }) => containerID);

/** From outside, because a container's first process ignores these signals from within. */
function signal(name, containers) {
  const command = process.env.CLUSTER_SIGNAL;
  if (!command) throw new Error("set CLUSTER_SIGNAL to a command that, given SIGNAL CONTAINER_ID, signals its process");
  const send = (id) => run("bash", ["-c", `${command} "$@"`, "bash", name, id.replace(/^\w+:\/\//, "")]);
  return Promise.all(idsOf(containers).map(send));
}

test("no promise is broken while kube-runtime and kube-resources are killed and paused, and NATS is rolled, under load", async () => {
  const podUids = watchPodUids(namespace);
  const [arena] = await Promise.all([startFleet(namespace, "arena", 3), startFleet(namespace, "brief", 2)]);
  const lasting = arena.map(nameOf);
  const lives = () => Promise.all(lasting.map((name) => lifeOf(namespace, name)));
  const livesBefore = await lives();

  const load = startLoad(namespace, await grpcMatchmaker(namespace));
  const { told } = load;
  const matches = [await load.startMatch("arena"), await load.startMatch("arena")];
  // Two compete for the one server that is left.
  load.startMatchmaker("arena");
  load.startMatchmaker("arena");
  load.startSweeper(arena);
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
      write.by === "user" ? shows(seenByGame, write) : lacking([write], objects).length === 0,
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
    const containers = await containersOf(service);
    // So that the signal finds both services at work on a pod and an object.
    await load.useUp("brief");
    await recover(`kill -9 ${service}, from the kill`, async () => {
      await signal("KILL", containers);
      await load.useUp("brief");
    });
    // Not by `lastState`, which the kubelet reports only for as long as it has kept the dead container.
    await eventually(() => containersOf(service)).toMatchObject(
      containers.map(({ restartCount }) => ({ ready: true, restartCount: restartCount + 1 })),
    );
  }

  for (const service of SERVICES) {
    const containers = await containersOf(service);
    await load.useUp("brief");
    let paused = true;
    onTestFinished(async () => void (paused && (await signal("CONT", containers))));
    await signal("STOP", containers);
    const pausedMs = Date.now();
    await load.useUp("brief");
    // Each client is served meanwhile, for long enough that the pod would have gone by now.
    await eventually(() => [...told.complaints, ...unheard(writesSince(pausedMs + 3_000))]).toEqual([]);
    expect(await stalled(pausedMs)).toContain(told.shutDown.at(-1));
    await recover(`SIGSTOP ${service}, from SIGCONT`, async () => {
      await signal("CONT", containers);
      paused = false;
    });
    expect(idsOf(await containersOf(service))).toEqual(idsOf(containers));
  }

  // None of that is an allocator's concern. A new leader of the stream is.
  expect(told.failures).toEqual([]);

  const natsPods = async () => (await podsOf("nats")).map(({ metadata }) => metadata.uid);
  const natsBefore = await natsPods();
  const rollMs = Date.now();
  await load.useUp("brief");
  await kubectl("rollout", "restart", "-n", SYSTEM, `statefulset/${RELEASE}-nats`);
  await kubectl("rollout", "status", "-n", SYSTEM, `statefulset/${RELEASE}-nats`, "--timeout=3m");
  const rolled = serviceSince(told, rollMs);
  expect((await natsPods()).map((uid) => natsBefore.includes(uid))).toEqual([false, false, false]);
  await recover("a rolling restart of NATS, from its end", () => {});
  times.push(`That restart took ${rolled}`);

  await load.stop();
  const playing = matches.map(({ gameServerName }) => gameServerName);
  const states = Object.fromEntries(lasting.map((name) => [name, playing.includes(name) ? "Allocated" : "Ready"]));
  await expectPromisesKept(namespace, told, states);
  await expectSnapshotStored();

  expect(await lives()).toEqual(livesBefore);
  for (const match of matches) expect(await play(match, "still there?")).toBe("ACK: still there?");

  // Five servers at first and one for each that shut down, each with one pod in all its life.
  const names = (await loggedServers(namespace)).map(nameOf).sort();
  expect(names).toHaveLength(5);
  for (const kind of ["gameservers", "pods"]) expect((await list(kind, "-n", namespace)).map(nameOf)).toEqual(names);
  expect(Object.fromEntries([...podUids].map(([name, uids]) => [name, uids.size]))).toEqual(
    Object.fromEntries([...names, ...told.shutDown].map((name) => [name, 1])),
  );

  const count = (client) => told.writes.filter(({ by }) => by === client).length;
  times.push(`Checked ${count("allocation")} allocations, ${count("game")} SDK labels and ${count("user")} edits.`);
  await admitting();
}, 600_000);
