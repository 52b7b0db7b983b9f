import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { start } from "../../services/allocator/service.ts";
import { allocationRequest, checkAllocation } from "../../shared/agones/allocation.ts";
import { parseDocuments } from "../../shared/support/documents.ts";
import { fromFleet, grpcAllocator, NO_CAPACITY, restAllocator } from "../support/allocation.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, serve } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

const MAX = "9223372036854775807";
const SAMPLES =
  process.env.AGONES_MANIFESTS ?? fileURLToPath(new URL("../../../shared/agones/manifests", import.meta.url));

const member = (fleet, name, capacity) =>
  readyServer(`${fleet}-${name}`, {
    labels: { "agones.dev/fleet": fleet },
    spec: { counters: { seats: { count: "0", capacity } } },
  });

const oneSeat = (fleet) => ({
  gameServerSelectors: ["ALLOCATED", "READY"].map((gameServerState) => ({
    gameServerState,
    matchLabels: { "agones.dev/fleet": fleet },
    counters: { seats: { minAvailable: 1 } },
  })),
  counters: { seats: { action: "Increment", amount: 1 } },
});

const seatsIn = (answers) =>
  answers.flatMap(({ reply }) => (reply ? `${reply.gameServerName} ${reply.counters.seats.count}` : [])).sort();
const seatsOf = (name, count) => Array.from({ length: count }, (_, n) => `${name} ${n + 1}`).sort();

test.each([1, 2])("with %i allocator processes, seats are packed and never oversold", async (processes) => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const allocators = await Promise.all(Array.from({ length: processes }, () => serve("allocator", nats)));
  await log.given(
    ...["running", "fresh"].flatMap((fleet) => [member(fleet, "a", "300"), member(fleet, "b", "300")]),
    { type: "Allocated", entity: "gs/default/running-b", via: "sdk" },
    member("small", "a", "20"),
    member("small", "b", "20"),
  );
  const clients = allocators.flatMap(({ endpoints }) => [restAllocator(endpoints), grpcAllocator(endpoints)]);
  // Connected and caught up first, so that the requests really meet.
  await Promise.all(clients.map((client) => client(fromFleet("none"))));
  const rush = (fleet, length) =>
    Promise.all(Array.from({ length }, (_, n) => clients[n % clients.length](oneSeat(fleet))));

  expect(seatsIn(await rush("running", 250))).toEqual(seatsOf("running-b", 250));
  expect(seatsIn(await rush("fresh", 250))).toEqual(seatsOf("fresh-a", 250));
  const answers = await rush("small", 100);
  expect(seatsIn(answers)).toEqual([...seatsOf("small-a", 20), ...seatsOf("small-b", 20)]);
  expect(answers.filter(({ code }) => code === NO_CAPACITY)).toHaveLength(60);

  await log.reader.catchUp();
  const counts = [...log.state.all("gs")].map(
    ({ name, state, counters }) => `${name} ${state} ${counters.seats.count}`,
  );
  expect(counts.sort()).toEqual([
    "fresh-a Allocated 250",
    "fresh-b Ready 0",
    "running-a Ready 0",
    "running-b Allocated 250",
    "small-a Allocated 20",
    "small-b Allocated 20",
  ]);
});

async function allocatorInProcess() {
  const log = await joinLog(await startNats());
  const { endpoints } = await log.start("allocator", start);
  return { log, rest: restAllocator(endpoints), grpc: grpcAllocator(endpoints) };
}

test("the largest capacity is set, filtered on and read back digit for digit", async () => {
  const { log, rest, grpc } = await allocatorInProcess();
  for (const client of [rest, grpc]) {
    await log.given(member("huge", client === rest ? "rest" : "grpc", "1"));
    const count = "9223372036854775806";
    const first = await client({ counters: { seats: { capacity: MAX, action: "Increment", amount: count } } });
    expect(first.reply.counters).toEqual({ seats: { count, capacity: MAX } });
    const last = {
      ...oneSeat("huge"),
      gameServerSelectors: [
        { gameServerState: "ALLOCATED", counters: { seats: { minCount: count, maxCount: count } } },
      ],
    };
    expect((await client(last)).reply.counters).toEqual({ seats: { count: MAX, capacity: MAX } });
    expect((await client(last)).code).toBe(NO_CAPACITY);
  }
});

test("Agones's sample allocations take a server", async ({ skip }) => {
  skip(!existsSync(SAMPLES), `${SAMPLES} is absent; set AGONES_MANIFESTS to a folder of Agones's examples`);
  const samples = readdirSync(SAMPLES)
    .filter((name) => name.endsWith(".yaml"))
    .flatMap((name) => parseDocuments(readFileSync(join(SAMPLES, name)), name))
    .filter(({ value }) => value.kind === "GameServerAllocation");
  expect(samples).not.toEqual([]);
  const { log, rest } = await allocatorInProcess();
  for (const [n, { value }] of samples.entries()) {
    const { allocation, causes } = checkAllocation(value);
    expect(causes).toBeUndefined();
    const { selectors, counters = {}, lists = {}, metadata } = allocation.spec;
    const each = (actions, start) => Object.fromEntries(Object.keys(actions).map((name) => [name, start]));
    const spec = {
      counters: each(counters, { count: "0", capacity: "9" }),
      lists: each(lists, { capacity: "9", values: [] }),
    };
    await log.given(readyServer(`s${n}`, { labels: selectors[0].matchLabels, spec }));
    const { reply } = await rest(allocationRequest(allocation));
    expect(reply).toMatchObject({ gameServerName: `s${n}`, metadata: metadata ?? {} });
    for (const [name, { amount }] of Object.entries(counters)) expect(reply.counters[name].count).toBe(String(amount));
    for (const [name, { addValues }] of Object.entries(lists)) expect(reply.lists[name].values).toEqual(addValues);
  }
});
