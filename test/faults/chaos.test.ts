import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { LOCAL_SERVICES } from "../../services/cli/services.ts";
import { BUCKET } from "../../shared/log/bucket.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { exampleFleet } from "../support/fleets.ts";
import { autoscalerManifest } from "../support/manifests.ts";
import { joinLog, silentLogger } from "../support/services.ts";
import { timedRecoveries } from "../support/under-faults.ts";
import { startLoad } from "./chaos-load.ts";
import { startChaosStack } from "./chaos-stack.ts";

const PAUSE_MS = Number(process.env.PAUSE_SECONDS ?? 1) * 1000;
const TURN = "agones.dev/sdk-turn";

const labelsIn = (events) =>
  new Set(events.flatMap(({ entity, labels }) => (labels?.[TURN] ? `${entity} ${labels[TURN]}` : [])));
const labelId = ({ name, value }) => `gs/default/${name} ${value}`;

test("no promise is broken while each service and NATS are killed and paused under load", async () => {
  const stack = await startChaosStack();
  const { nats, log, services } = stack;
  const manager = await log.reader.log.connection.jetstreamManager({ checkAPI: false, timeout: 2_000 });
  const snapshots = new Snapshots(log.reader.log, silentLogger);
  const buffer = { type: "Buffer", buffer: { bufferSize: 1, minReplicas: 1, maxReplicas: 10 } };
  for (const manifest of [exampleFleet("arena", 1), autoscalerManifest(buffer)]) {
    expect((await stack.api("POST", "apply", manifest)).status).toBe(200);
  }
  const { told, startMatch, stop } = startLoad(stack);

  /** What has not yet succeeded with a request made after `sinceMs`. */
  async function stalled(sinceMs) {
    const fresh = (entries) => entries.filter(({ askedMs }) => askedMs >= sinceMs);
    const spares = new Set(fresh(told.applied).map(({ name }) => name));
    const logged = labelsIn(log.events);
    const labelled = fresh(told.labels).filter((label) => logged.has(labelId(label)));
    const clients = {
      "a new server": [...spares].some((name) => /Ready|Allocated/.test(log.state.server(`gs/default/${name}`)?.state)),
      allocation: fresh(told.allocations).some(({ by }) => by === "allocator"),
      labels: told.matches.every((match) => labelled.some(({ name }) => name === match.name)),
    };
    const waiting = Object.keys(clients).filter((name) => !clients[name]);
    return [...told.complaints, ...(waiting.length > 0 ? waiting : await stack.unready())];
  }

  const { times, recover } = timedRecoveries(stalled, 100);

  /** Resolves with the stream's leader, once the other two servers hold all that it does. */
  async function settledLeader(stream = STREAM) {
    let cluster;
    const followers = async () => {
      ({ cluster } = await manager.streams.info(stream));
      return cluster.leader && cluster.replicas.filter(({ current }) => current).length;
    };
    await expect.poll(followers, { interval: 250 }).toBe(2);
    return nats.servers[cluster.leader];
  }

  // Each new match has the autoscaler, the fleet and the runtime refill the buffer during the faults that follow.
  const anotherMatch = () => expect.poll(startMatch, { interval: 250 }).toBe(true);
  await anotherMatch();
  await expect.poll(() => stalled(0)).toEqual([]);
  for (const name of LOCAL_SERVICES) {
    await services[name].stop("SIGKILL");
    await recover(`kill -9 ${name}`, () => stack.start(name));
  }

  await anotherMatch();
  for (const name of LOCAL_SERVICES) {
    services[name].child.kill("SIGSTOP");
    await delay(PAUSE_MS);
    await recover(`SIGSTOP ${name}, from SIGCONT`, () => services[name].child.kill("SIGCONT"));
  }

  await anotherMatch();
  const killed = await settledLeader();
  await recover("kill -9 the stream's leader, which stays away", killed.kill);
  killed.start();
  const paused = await settledLeader();
  await recover("SIGSTOP the stream's leader, which stays away", paused.pause);
  await recover("SIGCONT that old leader", paused.resume);
  await settledLeader();
  await nats.kill();
  await recover("kill -9 all of NATS, from its start", nats.start);

  const { logId, position } = log.state;
  await stop();
  const free = () => [...log.state.all("gs")].filter(({ name, state }) => /^arena/.test(name) && state === "Ready");
  await expect.poll(() => free().length).toBe(1);
  const unlogged = (logged) => told.labels.filter((label) => !logged.has(labelId(label)));
  await expect.poll(() => unlogged(labelsIn(log.events))).toEqual([]);

  // Snapshots are replicated, go on after the faults, and are what a newcomer starts from.
  await expect.poll(async () => (await snapshots.list(logId)).at(-1).position).toBeGreaterThanOrEqual(position);
  await settledLeader(`OBJ_${BUCKET}`);
  await services.fleet.stop();
  await stack.start("fleet");
  expect(services.fleet.logs.map(({ msg }) => msg)).toContain("loaded a snapshot");

  // A newcomer sees only what NATS kept.
  const { state } = await joinLog(nats);
  const server = (name) => state.server(`gs/default/${name}`);
  const names = told.allocations.map(({ name }) => name);
  expect(names.filter((name, index) => names.indexOf(name) !== index)).toEqual([]);
  expect(new Set(told.allocations.map(({ by }) => by)).size).toBe(2);
  expect(told.applied.filter(({ name }) => !server(name))).toEqual([]);
  expect(told.allocations.map(({ name }) => [name, server(name)?.state, server(name)?.labels.ticket])).toEqual(
    told.allocations.map(({ name, ticket }) => [name, "Allocated", ticket]),
  );
  for (const { name, tell } of told.matches) {
    expect(await tell("still there?")).toBe("ACK: still there?");
    expect(server(name).labels[TURN]).toBe(told.labels.findLast((label) => label.name === name).value);
  }
  expect(told.complaints).toEqual([]);
  expect(log.reader.damage).toBeUndefined();
  expect(stack.processes.flatMap(({ logs }) => logs.filter(({ msg }) => /damaged|corrupt/.test(msg)))).toEqual([]);
  const verified = await stack.cli("replay", "--verify");
  expect(verified.code, verified.stdout + verified.stderr).toBe(0);
  times.push(`Checked ${names.length} allocations and ${told.labels.length} labels.`);
});
