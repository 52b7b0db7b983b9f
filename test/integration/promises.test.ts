// What operators rely on, with real game processes and each service in a process of its own.
import { expect, test } from "vitest";
import { fromFleet, grpcAllocator, NO_CAPACITY, restAllocator } from "../support/allocation.ts";
import { startSplitStack } from "../support/split-stack.ts";

const keyOf = (reply) => `gs/default/${reply.gameServerName}`;
const scaleTo = (log, to) => log.given({ type: "FleetReplicasSet", entity: "fleet/default/example", from: 2, to });

test("a reserved server is handed out only after the expiry and once; a scale to zero spares what was handed out", async () => {
  const { log, endpoints, inState, tell } = await startSplitStack();
  const allocate = grpcAllocator(endpoints);
  const first = await allocate(fromFleet("example"));
  expect(first.reply.addresses.map(({ type }) => type)).toContain("PodIP");

  await log.reader.catchUp();
  const [reserved] = inState("Ready");
  expect(await tell(reserved, "RESERVE 600")).toBe("ACK: RESERVE 600");
  expect((await allocate(fromFleet("example"))).code).toBe(NO_CAPACITY);
  expect(await tell(reserved, "RESERVE 1")).toBe("ACK: RESERVE 1");
  await expect.poll(() => log.events.some(({ type }) => type === "ReservationExpired")).toBe(true);
  const racing = await Promise.all([1, 2, 3].map(() => allocate(fromFleet("example"))));
  expect(racing.map(({ reply, code }) => reply?.gameServerName ?? code).sort()).toEqual([
    NO_CAPACITY,
    NO_CAPACITY,
    reserved.name,
  ]);

  await scaleTo(log, 8);
  await expect.poll(() => inState("Ready").length).toBe(6);
  // Half of the requests leave with the scaling, and half when the fleet service is about to pick its victims.
  const volley = () => [1, 2].map(() => allocate(fromFleet("example")));
  const requests = volley();
  const stopListening = log.reader.onRecord.add(({ commits }) => {
    if (commits.some(({ commit }) => commit.events[0].type === "GameServerSetScaled")) requests.push(...volley());
  });
  await scaleTo(log, 0);
  await expect.poll(() => inState("Ready").length).toBe(0);
  stopListening();
  const answers = [first, ...racing, ...(await Promise.all(requests))];
  const named = answers.flatMap(({ reply }) => (reply ? keyOf(reply) : [])).sort();
  expect(answers.filter(({ code }) => code !== 0 && code !== NO_CAPACITY)).toEqual([]);
  await expect.poll(() => [...log.state.all("gs")].map(({ key }) => key).sort()).toEqual(named);
  for (const key of named) {
    expect(log.state.server(key).state).toBe("Allocated");
    expect(await tell(log.state.server(key), "still there")).toBe("ACK: still there");
  }
});

test("each service, killed and started again, leaves the same state and repeats nothing; a replay agrees", async () => {
  const { log, services, endpoints, start, json, inState, tell } = await startSplitStack();
  const { reply } = await restAllocator(endpoints)({ metadata: { labels: { mode: "duel" } } });
  await log.reader.catchUp();
  const match = log.state.server(keyOf(reply));
  const before = await json("get", "gs", "-A");
  const logged = log.events.length;

  for (const name of Object.keys(services)) {
    await services[name].stop("SIGKILL");
    expect(await tell(match, `without ${name}`)).toBe(`ACK: without ${name}`);
    await start(name);
  }

  expect(await json("get", "gs", "-A")).toEqual(before);
  expect((await json("replay")).gameServers).toEqual(before.items);
  await log.reader.catchUp();
  expect(log.events.slice(logged)).toEqual([]);
  // All of them are at work again: the match ends and is replaced.
  await tell(match, "EXIT");
  await expect.poll(() => [log.state.count("gs"), inState("Ready").length]).toEqual([2, 2]);
  expect(await Promise.all(Object.values(services).map((service) => service.stop()))).toEqual(
    Object.keys(services).map(() => 0),
  );
});
