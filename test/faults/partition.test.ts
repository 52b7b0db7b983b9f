import { setTimeout as delay } from "node:timers/promises";
import { expect } from "vitest";
import { LOCAL_SERVICES } from "../../services/tools/launcher/services.ts";
import { exampleFleet } from "../support/fleets.ts";
import { startNatsCluster } from "../support/nats-cluster.ts";
import { testInOwnNetwork } from "../support/own-network.ts";
import { startChaosStack } from "./chaos-stack.ts";
import { startTrial } from "./chaos-trial.ts";
import { startNetwork } from "./partition-network.ts";

/** The leader stays cut off for at least this long, and until every client is served again. */
const LEADER_CUT_MS = Number(process.env.LEADER_CUT_SECONDS ?? 0) * 1000;
/** A sidecar that hears nothing from its game for 6 s ends the match. On a busy machine, Node takes long to start. */
const HEALTH = { initialDelaySeconds: 30, periodSeconds: 3, failureThreshold: 2 };
/** By default three times that silence, and longer than an allocation waits. */
const OUTAGE_MS = Number(process.env.OUTAGE_SECONDS ?? 18) * 1000;
/** The others have one address for all of NATS. */
const GIVEN_ALL_URLS = ["rival", "fleet", "archivist"];

testInOwnNetwork("no promise is broken while packets are dropped between NATS servers and services", async () => {
  const network = startNetwork();
  const natsNames = Object.keys(network.hosts);
  const nats = await startNatsCluster(natsNames, { hosts: network.hosts });
  // The test's own view of the log is never cut off for long.
  nats.settings["nats.url"] = network.balanced().url;
  const clientOf = (name) => (GIVEN_ALL_URLS.includes(name) ? network.direct : network.balanced());
  const clients = Object.fromEntries([...LOCAL_SERVICES, "rival"].map((name) => [name, clientOf(name)]));
  const everyService = Object.values(clients).map(({ address }) => address);
  const stack = await startChaosStack(nats, (name) => ({ "nats.url": clients[name].url }));
  // The ping service has no use for NATS.
  const services = Object.values(stack.services).filter(({ name }) => name !== "ping");
  const fleet = exampleFleet("arena", 1);
  fleet.spec.template.spec.health = HEALTH;
  const { servedAgain, recover, settledLeader, anotherMatch, checkPromises } = await startTrial(stack, fleet);
  await anotherMatch();
  const healthCounts = delay(HEALTH.initialDelaySeconds * 1000);

  async function attachAllTo(server) {
    function elsewhere() {
      const there = network.attachments().filter((attachment) => attachment.server === server);
      return services.filter(({ child }) => !there.some(({ pid }) => pid === child.pid)).map(({ name }) => name);
    }
    network.admitOnlyAt(server, everyService);
    await expect.poll(elsewhere, { interval: 500 }).toEqual([]);
    network.heal();
    await servedAgain();
  }

  /** `during` is given the function that begins the cut. */
  async function cut(fault, some, others, during) {
    await during(() => network.cut(some, others));
    await recover(`${fault}, from the healing`, async () => {
      network.heal();
      // A server that returns may call an election.
      await settledLeader();
      await servedAgain();
    });
  }

  async function cutFromPeers(role, server, leastMs = 0) {
    await attachAllTo(server);
    const { address } = network.hosts[server];
    const peers = network.servers.filter((other) => other !== address);
    const fault = `the services' NATS server, ${role}, is cut from its peers`;
    await cut(fault, [address], peers, (begin) =>
      Promise.all([recover(`${fault}, from the cut`, begin), delay(leastMs)]),
    );
  }

  await cutFromPeers("the stream's leader", await settledLeader(), LEADER_CUT_MS);
  const leader = await settledLeader();
  const follower = natsNames.find((name) => name !== leader);
  await cutFromPeers("a follower", follower);

  await cut("one allocator is cut from NATS", [clients.allocator.address], network.servers, async (begin) => {
    begin();
    await expect.poll(stack.unready).toEqual([expect.stringMatching(/^allocator: the log is out of reach/)]);
    await servedAgain("allocator");
  });

  await healthCounts;
  await cut("all services are cut from NATS", everyService, network.servers, async (begin) => {
    begin();
    await delay(OUTAGE_MS);
    await expect.poll(stack.unready).toEqual(services.map(() => expect.stringContaining("the log is out of reach")));
    // Each is dialling, and neither it nor the kernel holds on to an earlier socket. One more is the test's.
    await expect
      .poll(() => network.clientSockets().length, { timeout: 5_000 })
      .toBeLessThanOrEqual(services.length + 1);
  });

  const connections = () => network.clientSockets().sort((a, b) => a.pid - b.pid);
  const owners = [process.pid, ...services.map(({ child }) => child.pid)].sort((a, b) => a - b);
  await expect.poll(() => connections().map(({ pid }) => pid), { interval: 500 }).toEqual(owners);
  const healed = connections();
  await expect.poll(() => network.attachments().length, { interval: 500 }).toBe(owners.length);
  await checkPromises();
  expect(connections(), "nobody has had to connect again").toEqual(expect.arrayContaining(healed));
});
