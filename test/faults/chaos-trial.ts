// Load on a stack, and the checks that it must pass during and after any fault.
import { expect } from "vitest";
import { changesOf } from "../../shared/log/fold.ts";
import { RECORD_EXPIRES_MS } from "../../shared/log/log-time.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { autoscalerManifest } from "../support/manifests.ts";
import { joinLog } from "../support/services.ts";
import { timedRecoveries } from "../support/under-faults.ts";
import { startLoad } from "./chaos-load.ts";

const TURN = "agones.dev/sdk-turn";

const labelsIn = (events) =>
  new Set(events.flatMap(({ entity, labels }) => (labels?.[TURN] ? `${entity} ${labels[TURN]}` : [])));
const labelId = ({ name, value }) => `gs/default/${name} ${value}`;

/** `fleet` is the manifest of the fleet `arena`. Resolves once every client has been served. */
export async function startTrial(stack, fleet) {
  const { nats, log } = stack;
  const manager = await log.reader.log.connection.jetstreamManager({ checkAPI: false, timeout: 2_000 });
  const buffer = { type: "Buffer", buffer: { bufferSize: 1, minReplicas: 1, maxReplicas: 10 } };
  for (const manifest of [fleet, autoscalerManifest(buffer)]) {
    expect((await stack.api("POST", "apply", manifest)).status).toBe(200);
  }
  const loggedMs = new Map();
  log.reader.onRecord.add((record) => {
    for (const { event } of changesOf(record))
      if (event.labels?.ticket) loggedMs.set(event.labels.ticket, record.timeMs);
  });
  const { told, startMatch, stop } = startLoad(stack);

  /** What has not yet succeeded with a request made after `sinceMs`. The service `away` is not asked. */
  async function stalled(sinceMs, away = undefined) {
    const fresh = (entries) => entries.filter(({ askedMs }) => askedMs >= sinceMs);
    const spares = new Set(fresh(told.applied).map(({ name }) => name));
    const logged = labelsIn(log.events);
    const labelled = fresh(told.labels).filter((label) => logged.has(labelId(label)));
    const clients = {
      "a new server": [...spares].some((name) => /Ready|Allocated/.test(log.state.server(`gs/default/${name}`)?.state)),
      allocator: fresh(told.allocations).some(({ by }) => by === "allocator"),
      rival: fresh(told.allocations).some(({ by }) => by === "rival"),
      labels: told.matches.every((match) => labelled.some(({ name }) => name === match.name)),
    };
    const waiting = Object.keys(clients).filter((name) => !clients[name]);
    const isAsked = (text) => text.split(":")[0] !== away;
    return [...told.complaints, ...(waiting.some(isAsked) ? waiting : await stack.unready()).filter(isAsked)];
  }

  async function servedAgain(away = undefined) {
    const sinceMs = Date.now();
    await expect.poll(() => stalled(sinceMs, away), { interval: 100 }).toEqual([]);
  }
  const { times, recover } = timedRecoveries(stalled, 100);

  /** Resolves with the name of the stream's leader, once the other two servers hold all that it does. */
  async function settledLeader(stream = STREAM) {
    let cluster;
    const followers = async () => {
      ({ cluster } = await manager.streams.info(stream));
      return cluster.leader && cluster.replicas.filter(({ current }) => current).length;
    };
    await expect.poll(followers, { interval: 250 }).toBe(2);
    return cluster.leader;
  }

  /** Stops the clients, and holds what they were told against the log. */
  async function checkPromises() {
    await stop();
    const free = () => [...log.state.all("gs")].filter(({ name, state }) => /^arena/.test(name) && state === "Ready");
    await expect.poll(() => free().length).toBe(1);
    const unlogged = (logged) => told.labels.filter((label) => !logged.has(labelId(label)));
    await expect.poll(() => unlogged(labelsIn(log.events))).toEqual([]);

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
    expect(told.allocations.filter(({ ticket }) => !loggedMs.has(ticket))).toEqual([]);
    const tookEffect = told.unknown.filter(({ ticket }) => loggedMs.has(ticket));
    const late = tookEffect.filter(({ ticket, answeredMs }) => loggedMs.get(ticket) > answeredMs + RECORD_EXPIRES_MS);
    expect(late).toEqual([]);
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
    times.push(`Of ${told.unknown.length} allocations with an unknown outcome, ${tookEffect.length} took a server.`);
  }

  // Each new match has the autoscaler, the fleet and the runtime refill the buffer during the faults that follow.
  const anotherMatch = () => expect.poll(startMatch, { interval: 250 }).toBe(true);
  await anotherMatch();
  await servedAgain();
  return { told, servedAgain, recover, settledLeader, anotherMatch, checkPromises };
}
