// The answers that a real stack seldom gives. test/integration/client.test.ts has the client against a real one.
import { readdirSync, readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { inspect } from "node:util";
import { expect, test } from "vitest";
import { serveHttp } from "../../../test/support/http.ts";
import { lastingPort } from "../../../test/support/ports.ts";
import { Client } from "./index.ts";

const token = "a-token-that-must-stay-secret";
const REQUEST = { namespace: "default" };

const json = (status, body) => (response) =>
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
const fromAllocator = (status, code) => json(status, { code, message: "no", details: [] });
const fromApi = (code, reason) => json(code, { code, reason, message: `no, ${token}`, retryable: false });
const page = (status) => (response) => response.writeHead(status, { location: "/" }).end(`<p>${token}`);
const allocated = json(200, { gameServerName: "a" });
const hangUp = (response) => response.destroy();
const silence = () => {};
const feed = (body, end) => (response) =>
  response.writeHead(200, { "content-type": "text/event-stream" }).write(body, () => end(response));

/** Gives the answers in turn, and the last one from then on. */
async function scripted(answers, options = {}) {
  const requests = [];
  const url = await serveHttp(async (request, response) => {
    const body = await text(request).catch(() => "");
    requests.push({ url: request.url, headers: request.headers, body });
    answers[Math.min(requests.length, answers.length) - 1](response);
  });
  return { client: new Client({ url, token, ...options }), requests };
}

const failureOf = (promise) => promise.then(expect.unreachable, (error) => error);

test.each([
  ["no capacity", fromAllocator(429, 8), "NoCapacity", false],
  ["a bad field, whose status is 500", fromAllocator(500, 422), "Invalid", false],
  ["a key of another request", fromAllocator(400, 3), "Invalid", false],
  ["a bug in the allocator", fromAllocator(500, 13), "Internal", true],
  ["a wrong token", fromApi(401, "Unauthorized"), "Unauthorized", false],
  ["a damaged log", fromApi(500, "LogDamaged"), "LogDamaged", false],
  ["a redirect", page(302), "BadResponse", false],
  ["a proxy's own page", page(200), "BadResponse", true],
  ["an empty reply", json(200, {}), "BadResponse", true],
])("%s is not retried", async (_, answer, reason, mayHaveAllocated) => {
  const { client, requests } = await scripted([answer]);
  const error = await failureOf(client.allocate(REQUEST, { key: "k" }));
  expect(error).toMatchObject({ name: "AllocationError", reason, mayHaveAllocated, key: "k" });
  expect(requests).toHaveLength(1);
  expect(inspect([error, client], { showHidden: true, depth: 9 })).not.toContain(token);
});

test.each([
  ["an overloaded allocator", fromAllocator(503, 14), false],
  ["an api without its log", fromApi(503, "Unavailable"), false],
  ["a proxy's rate limit", page(429), false],
  ["an unconfirmed commit", fromAllocator(504, 4), true],
  ["a silent allocator", fromApi(504, "OutcomeUnknown"), true],
  ["a proxy's failure", page(502), true],
  ["a lost reply", hangUp, true],
])("%s is retried unchanged, and a later refusal does not hide it", async (_, answer, mayHaveAllocated) => {
  const request = { namespace: "default", counters: { seats: { capacity: 2n ** 63n - 1n } } };
  const onRetry = () => Object.assign(request, { namespace: "changed" });
  const { client, requests } = await scripted([answer, fromAllocator(429, 8)], { onRetry });
  const error = await failureOf(client.allocate(request, { waitSeconds: 200 }));
  expect(error).toMatchObject({ reason: "NoCapacity", retryable: true, mayHaveAllocated });
  const body = '{"namespace":"default","counters":{"seats":{"capacity":"9223372036854775807"}}}';
  expect(requests).toMatchObject(Array(2).fill({ body, headers: { "idempotency-key": error.key } }));
  const [firstWait, secondWait] = requests.map(({ headers }) => Number(headers["matchyard-wait-seconds"]));
  expect(secondWait).toBeLessThan(firstWait);
});

test("a silent api is asked again, until the time is up", async () => {
  const recovers = await scripted([silence, allocated], { silenceSeconds: 0.3 });
  expect(await recovers.client.allocate(REQUEST)).toMatchObject({ gameServerName: "a" });
  const { client } = await scripted([silence], { silenceSeconds: 3_600 });
  const error = await failureOf(client.allocate(REQUEST, { timeoutSeconds: 0.05, waitSeconds: 240 }));
  expect(error).toMatchObject({ reason: "Unavailable", mayHaveAllocated: true });
});

test("an abort says whether a request had gone out", async () => {
  const inFlight = new AbortController();
  const { client, requests } = await scripted([() => inFlight.abort()]);
  const abortedCall = (caller, { signal }) => failureOf(caller.allocate(REQUEST, { signal }));
  expect(await abortedCall(client, inFlight)).toMatchObject({ reason: "Aborted", mayHaveAllocated: true });
  expect(await abortedCall(client, inFlight)).toMatchObject({ reason: "Aborted", mayHaveAllocated: false });
  expect(requests).toHaveLength(1);

  const inPause = new AbortController();
  const unheard = new Client({ url: `127.0.0.1:${await lastingPort()}`, token, onRetry: () => inPause.abort() });
  expect(await abortedCall(unheard, inPause)).toMatchObject({ reason: "Aborted", mayHaveAllocated: false });
});

test("bad input is refused before anything is sent, and is not quoted", async () => {
  const { client, requests } = await scripted([allocated]);
  for (const [request, options, cause] of [
    [{}, {}, "must name a namespace"],
    [{ ...REQUEST, counters: { a: { capacity: 2 ** 53 } } }, {}, "capacity must be a whole number, and a bigint"],
    [REQUEST, { key: "" }, "key must be"],
    [REQUEST, { key: "partie n° 1" }, "key must be"],
    [REQUEST, { waitSeconds: 241 }, "waitSeconds must be a number from 0 to 240"],
    [REQUEST, { timeoutSeconds: Infinity }, "timeoutSeconds must be"],
  ]) {
    const error = await failureOf(client.allocate(request, options));
    expect(error).toMatchObject({ reason: "Invalid", message: expect.stringContaining(cause) });
  }
  await expect(client.follow({}).next()).rejects.toThrow("give `after`");
  expect(requests).toEqual([]);
  expect(() => new Client({ url: "127.0.0.1:1", token: `${token}\nnext` })).toThrow(/^token must be[^-]*$/);
  for (const url of [`http://me:${token}@127.0.0.1`, undefined]) {
    expect(() => new Client({ url, token })).toThrow(/^url must be[^-]*$/);
  }
});

test("the feed goes on from its last whole message after a break, a silence and a failure", async () => {
  const event = (id) => `id: ${id}\ndata: {"type":"é${id}"}\n\n`;
  const failure = (code, reason) =>
    `event: failure\ndata: ${JSON.stringify({ code, reason, message: reason, retryable: code < 500 })}\n\n`;
  const end = (response) => response.end();
  // The api's answer depends on the cursor alone, so a slow machine may reconnect more often.
  const answers = {
    0: feed(`${event(1)}id: 2\ndata: {"ty`, end),
    1: feed(`${event(2)}event: cursor\nid: 5\ndata\n\n`, silence),
    5: feed(event(6) + failure(429, "Overloaded"), end),
    6: feed(failure(410, "Gone"), end),
  };
  const answer = (response) => answers[/after=(\d)/.exec(response.req.url)[1]](response);
  const { client } = await scripted([answer], { silenceSeconds: 0.3 });
  const seen = [];
  async function follow() {
    const onProgress = (cursor) => seen.push(cursor);
    for await (const { cursor, event } of client.follow({ after: "0", onProgress })) seen.push([cursor, event.type]);
  }
  expect(await failureOf(follow())).toMatchObject({ reason: "Gone", retryable: false });
  expect(seen).toEqual([["1", "é1"], ["2", "é2"], "5", ["6", "é6"]]);
});

test("a list of matches goes on past an empty page, also behind a proxy's path", async () => {
  const pages = [{ items: [], continue: "next" }, { items: [{ server: "a" }] }];
  const urls = [];
  const url = await serveHttp((request, response) => json(200, pages[urls.push(request.url) - 1])(response));
  const found = [];
  const client = new Client({ url: `${url}/yard`, token });
  for await (const { server } of client.matches({ since: new Date(0), pageSize: 1 })) found.push(server);
  expect(found).toEqual(["a"]);
  expect(urls[1]).toBe("/yard/v1/matches?since=1970-01-01T00%3A00%3A00.000Z&continue=next&limit=1");
});

test("the client loads nothing else of Matchyard, and one library", () => {
  const folder = new URL("../../../dist/services/tools/client/", import.meta.url);
  const imports = readdirSync(folder).flatMap((name) => {
    const found = readFileSync(new URL(name, folder), "utf8").matchAll(/(?:from |import[ (])"([^"]+)"/g);
    return [...found].map(([, specifier]) => specifier);
  });
  expect(imports.filter((specifier) => !/^(node:|\.\/\w)/.test(specifier))).toEqual(["eventsource-parser"]);
});
