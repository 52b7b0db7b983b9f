// The package's client against real services, and the example matchmaker against a whole stack.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { start as startAllocator } from "../../services/allocator/service.ts";
import { Client } from "../../services/tools/client/index.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { deferred } from "../../shared/support/async.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { startApi, TOKENS } from "../support/api.ts";
import { forward, serveHttp } from "../support/http.ts";
import { startNats } from "../support/nats.ts";
import { lastingPort } from "../support/ports.ts";
import { joinLog, silentLogger } from "../support/services.ts";
import { EXAMPLE_FLEET, runProgram, startStack } from "../support/stack.ts";
import { readyServer } from "../support/world.ts";

const token = TOKENS["api.token"];
const example = (name) => fileURLToPath(new URL(`../../infra/example/${name}`, import.meta.url));
const allocated = (name) => ({ type: "Allocated", entity: `gs/default/${name}`, via: "allocator" });
const crashed = (name) => ({
  type: "MarkedUnhealthy",
  entity: `gs/default/${name}`,
  reason: "GameCrashed",
  message: "",
});

test("one call takes one server, through restarts of the allocator and the api and a lost reply", async () => {
  const log = await joinLog(await startNats());
  const settings = { "api.port": await lastingPort() };
  const api = await startApi(log, settings);
  let losesReply = false;
  const url = await serveHttp((request, response) => forward(api.url, request, response, { losesReply }));
  const retried = [];
  const client = new Client({ url, token, onRetry: ({ message }) => retried.push(message) });
  const amount = 2n ** 53n + 1n;
  const request = { namespace: "default", counters: { gold: { action: "Increment", amount } } };
  const allocation = client.allocate(request, { waitSeconds: 240 });
  const allocations = () => log.events.filter(({ type }) => type === "Allocated");

  await expect.poll(() => retried).toContain("no allocator is running");
  const after = vi.fn(systemClock.after);
  const clock = { ...systemClock, after };
  const allocator = await log.start("allocator", (context) => startAllocator({ ...context, clock }));
  // The request is waiting there once the timer for the end of its wait is set.
  await expect.poll(() => after.mock.calls.some(([ms]) => ms > 100_000)).toBe(true);
  await allocator.stop();
  await api.stop();
  await expect.poll(() => retried.join()).toContain("the connection to");
  losesReply = true;
  await log.start("allocator", startAllocator);
  await startApi(log, settings);
  const spec = { counters: { gold: { count: "0", capacity: String(2n ** 63n - 1n) } } };
  await log.given(readyServer("a", { spec }), readyServer("b", { spec }));
  await expect.poll(allocations).toHaveLength(1);
  losesReply = false;

  const { key, gameServerName, counters, ports } = await allocation;
  expect(counters).toEqual({ gold: { count: amount, capacity: 2n ** 63n - 1n } });
  expect(ports).toMatchObject([{ port: 7000 }]);
  expect(allocations()).toMatchObject([{ entity: `gs/default/${gameServerName}` }]);

  await log.given(crashed(gameServerName));
  await expect(client.allocate(request, { key })).rejects.toMatchObject({ reason: "MatchEnded", retryable: false });
  await expect(client.allocate({ namespace: "empty" }, { waitSeconds: 0.05 })).rejects.toMatchObject({
    reason: "NoCapacity",
    mayHaveAllocated: false,
  });
  const options = { returnMetadata: [], allOrNothing: true, claimSeconds: 30 };
  const { metadata } = await client.allocate({ namespace: "default", metadata: { labels: { a: "b" } } }, options);
  expect(metadata.labels).toEqual({});
});

test("the feed has no gap and no repeat across a restart, and matches come in pages", async () => {
  const log = await joinLog(await startNats());
  const settings = { "api.port": await lastingPort() };
  const api = await startApi(log, settings);
  const client = new Client({ url: api.url, token });
  const names = ["a", "b", "c", "d", "e"];
  await log.given(names.flatMap((name) => [...readyServer(name), allocated(name)]));
  await log.given(crashed("a"));
  const after = await client.cursor();
  await log.given(crashed("b"), crashed("c"));

  const leaving = new AbortController();
  const follow = (after) => client.follow({ after, type: "MatchEnded", signal: leaving.signal });
  const next = async (feed) => (await feed.next()).value.event.entity.at(-1);
  const feed = follow(after);
  const { value: first } = await feed.next();
  expect(first.event).toMatchObject({ entity: "gs/default/b", outcome: "CutShort", labels: {} });
  await api.stop();
  await log.given(crashed("d"));
  await startApi(log, settings);
  expect([await next(feed), await next(feed)]).toEqual(["c", "d"]);
  await log.given(crashed("e"));
  expect(await next(feed)).toBe("e");
  // Two matches ended in that record, so this cursor is in the middle of it.
  expect(await next(follow(first.cursor))).toBe("c");

  const found = [];
  for await (const { server } of client.matches({ pageSize: 2, outcome: "CutShort" })) found.push(server);
  expect(found).toEqual(names.toReversed());
  expect(await client.matchPage({ pageSize: 2 })).toMatchObject({ items: [{}, {}], continue: expect.any(String) });

  await expect(follow("1@another").next()).rejects.toMatchObject({ reason: "Conflict" });
  await new Snapshots(log.reader.log, silentLogger).save(log.state);
  await log.reader.log.trim(log.state.position);
  await expect(follow(after).next()).rejects.toMatchObject({
    reason: "Gone",
    message: expect.stringContaining("take a new cursor"),
  });
  const waiting = feed.next();
  leaving.abort();
  await expect(waiting).rejects.toMatchObject({ reason: "Aborted" });
});

test("the example requeues the players of a match that is cut short, even before it follows the feed", async () => {
  const set = { "api.matchmakers.example": { namespaces: ["default"], readMatches: true } };
  const stack = await startStack({ files: [EXAMPLE_FLEET], set });
  const token = readFileSync(join(stack.data, "matchmakers/example"), "utf8");
  const mayFollow = deferred();
  const url = await serveHttp(async (request, response) => {
    if (request.url.includes("after=")) await mayFollow.promise;
    forward(stack.endpoints.api, request, response);
  });
  const env = { MATCHYARD_SERVER: url, MATCHYARD_TOKEN: token };
  const child = spawn(process.execPath, [example("matchmaker.mjs")], { env, stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill());
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const nextLine = async () => (await lines.next()).value;
  async function tellNextServer(players, command) {
    const [who, address] = (await nextLine()).split(": play at ");
    expect(who).toBe(players);
    await runProgram(process.execPath, [example("say.mjs"), address, command]);
  }

  child.stdin.write("ann\nbob\ncat\n");
  await tellNextServer("ann and bob", "CRASH");
  await expect.poll(async () => (await stack.get("matches?outcome=CutShort")).items).toHaveLength(1);
  mayFollow.resolve();
  expect(await nextLine()).toMatch(/^ann and bob: CutShort/);
  await tellNextServer("cat and ann", "EXIT");
  expect(await nextLine()).toMatch(/^cat and ann: Finished/);
  // Had those two been requeued, one of them would now play with the one who is waiting.
  child.stdin.write("dan\n");
  expect(await nextLine()).toMatch(/^bob and dan: play at /);

  const shown = stack.output.stdout + stack.output.stderr + readFileSync(join(stack.data, "matchyard.log"), "utf8");
  expect(shown).not.toContain(token.trim());
});
