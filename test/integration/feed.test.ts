// Server-sent events, read by an EventSource and as curl would.
import { once } from "node:events";
import { get } from "node:http";
import { EventSource } from "eventsource";
import { expect, onTestFinished, test } from "vitest";
import { RESUME_AFTER_MS } from "../../services/api/follower.ts";
import { EVICT_AFTER_MS, EVICTABLE_AFTER_MS, MAX_FOLLOWERS } from "../../services/api/streams.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { fastClock, startApi, TOKENS } from "../support/api.ts";
import { startNats } from "../support/nats.ts";
import { lastingPort } from "../support/ports.ts";
import { joinLog, silentLogger } from "../support/services.ts";
import { readyServer, serverApplied } from "../support/world.ts";

const authorization = `Bearer ${TOKENS["api.readToken"]}`;
const annotated = (text) => ({ type: "MetadataChanged", entity: "gs/default/a", annotations: { text } });

function listen(url) {
  const received = { events: [], cursors: [], failures: [], opened: 0 };
  const source = new EventSource(url, {
    fetch: (to, init) => fetch(to, { ...init, headers: { ...init.headers, authorization } }),
  });
  onTestFinished(() => source.close());
  source.onopen = () => received.opened++;
  source.onmessage = ({ data }) => received.events.push(JSON.parse(data));
  source.addEventListener("cursor", ({ lastEventId }) => received.cursors.push(lastEventId));
  source.addEventListener("failure", ({ data }) => received.failures.push(JSON.parse(data).reason));
  return received;
}

/** Sends no `Accept`, and reads nothing until asked to. */
async function open(url, headers = {}) {
  const request = get(url, { headers: { authorization, ...headers } }).on("error", () => {});
  onTestFinished(() => void request.destroy());
  const [response] = await once(request, "response");
  return response.setEncoding("utf8").on("error", () => {});
}

/** The text up to the first heartbeat, which comes once there is nothing to send. */
async function untilQuiet(response, last) {
  let text = "";
  for await (const chunk of response) {
    text += chunk;
    if (text.includes(last) && text.endsWith(": heartbeat\n\n")) return text;
  }
  throw new Error(`the stream ended: ${text}`);
}

const fields = (text, name) => [...text.matchAll(new RegExp(`^${name}: (.*)$`, "gm"))].map(([, value]) => value);

test("an EventSource misses and repeats nothing across a restart of the api and an outage of NATS", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const settings = { "api.port": await lastingPort() };
  const first = await startApi(log, settings, fastClock(50));
  await log.given(readyServer("a"), annotated("\n\nid: 9\rdata: x\r\n\u2028\u0085\0"));
  const past = log.events.length;
  const all = listen(`${first.url}/v1/events?after=0`);
  const fromNow = listen(`${first.url}/v1/events`);
  await expect.poll(() => [all.events, fromNow.cursors.length]).toMatchObject([log.events, 1]);

  await first.stop();
  await log.given(readyServer("meanwhile"));
  const { url, call } = await startApi(log, settings, fastClock(50));
  await log.given(readyServer("live"));
  await expect.poll(() => [all.events, fromNow.events]).toMatchObject([log.events, log.events.slice(past)]);

  await nats.stop();
  await expect.poll(() => log.reader.current).toBe(false);
  expect((await call("/v1/events?after=0")).status).toBe(503);
  const late = listen(`${url}/v1/events?after=0`);
  await expect.poll(() => late.failures).toContain("Unavailable");
  await nats.start();
  await expect.poll(() => log.reader.current).toBe(true);
  await log.given(readyServer("after"));
  await expect
    .poll(() => [all.events, late.events, fromNow.events])
    .toMatchObject([log.events, log.events, log.events.slice(past)]);
  expect(all, "the outage did not end its stream").toMatchObject({ opened: 2, failures: [] });
});

test("every id resumes exactly, and a cursor that cannot is refused", async () => {
  const log = await joinLog(await startNats());
  const { url, call } = await startApi(log, {}, fastClock(200));
  const { logId } = log.state;
  await log.given(serverApplied("a"), serverApplied("b"), serverApplied("c"));
  await log.given(serverApplied("d"), serverApplied("z"));
  const read = async (query, headers, last = "/z") =>
    untilQuiet(await open(`${url}/v1/events?${query}`, headers), last);
  const text = await read("after=0");
  const ids = fields(text, "id");
  expect(ids).toEqual(["1.0", "1.1", "1", "2.0", "2"].map((index) => `${index}@${logId}`));
  for (const [index, id] of ids.slice(0, -1).entries()) {
    expect(fields(await read("after=0", { "last-event-id": id }), "data")).toEqual(
      fields(text, "data").slice(index + 1),
    );
  }
  expect(fields(await read("", { "last-event-id": "1" }), "id")).toEqual(ids.slice(3));
  expect(fields(await read("after=0&entity=gs/default/z"), "id")).toEqual(ids.slice(4));
  const lines = await call("/v1/events?after=1", { headers: { accept: "application/x-ndjson" } });
  expect((await lines.text()).match(/.+/g)).toEqual(fields(text, "data").slice(3));

  const filtered = listen(`${url}/v1/events?after=0&type=Allocated`);
  await expect.poll(() => filtered.cursors.at(-1)).toBe(`2@${logId}`);
  const filteredLines = await open(`${url}/v1/events?follow=true&cursors=true&type=Allocated`);
  let received = "";
  filteredLines.on("data", (chunk) => (received += chunk));
  await new Snapshots(log.reader.log, silentLogger).save(log.state);
  await log.given(serverApplied("last"));
  await expect.poll(() => filtered.cursors.at(-1)).toBe(`3@${logId}`);
  await expect.poll(() => received).toContain('{"cursor":3}\n');
  expect(filtered.events).toEqual([]);

  await log.reader.log.trim(2);
  for (const after of ["oldest", "2", ids[4]]) {
    expect(fields(await read(`after=${after}`, {}, "/last"), "id")).toEqual([`3@${logId}`]);
  }
  const refusals = [
    ["after=0", 410, "position 1 has fallen out of retention: events start at position 3"],
    [`after=${ids[3]}`, 410, "position 2 has fallen out of retention"],
    ["after=4", 409, "position 4 is ahead of the log, which ends at position 3"],
    ["after=4.0", 409, "ahead of the log"],
    ["after=3@another", 409, "the log was replaced"],
    ["after=3&log=another", 409, "the log was replaced"],
    ["after=-1", 400, "after: must be a position"],
    ["after=3&from=3", 400, "not both"],
    ["after=3&until=now", 400, "have no end"],
    ["since=5m ago", 400, "would move"],
    ["after=3", 400, "Last-Event-ID: must be a position", { "last-event-id": "x" }],
    ["after=3", 410, "out of retention", { "last-event-id": "1" }],
  ];
  for (const [query, code, message, headers] of refusals) {
    const response = await call(`/v1/events?${query}`, { headers: { accept: "text/event-stream", ...headers } });
    expect([response.status, (await response.json()).message], query).toEqual([code, expect.stringContaining(message)]);
  }
});

test("a stalled client is evicted when its slot is needed or its time is up, and otherwise misses nothing", async () => {
  const log = await joinLog(await startNats());
  await log.given(serverApplied("a"));
  // Its timers never run by themselves.
  const timers = new Set();
  const clock = {
    now: Date.now,
    after(ms, action) {
      const timer = { ms, action };
      timers.add(timer);
      return () => timers.delete(timer);
    },
  };
  const due = (ms) => [...timers].filter((timer) => timer.ms === ms);
  const fire = (timer) => timers.delete(timer) && timer.action();
  const { url, call } = await startApi(log, {}, clock);
  const stalled = [];
  for (let count = 0; count < 3; count++) stalled.push(await open(`${url}/v1/events?after=1`));
  const quiet = `/v1/events?after=1&type=Allocated`;
  await Promise.all(Array.from({ length: MAX_FOLLOWERS - stalled.length }, () => open(url + quiet)));
  // More than sockets and a follower's backlog hold together.
  const turns = 34;
  for (let turn = 0; turn < turns; turn++) await log.given(annotated(`${turn}`.padEnd(600_000)));
  await expect.poll(() => due(EVICTABLE_AFTER_MS)).toHaveLength(3);
  expect((await call(quiet, { headers: { authorization } })).status).toBe(429);

  fire(due(EVICTABLE_AFTER_MS)[0]);
  expect((await open(url + quiet)).statusCode).toBe(200);
  await expect.poll(() => due(EVICT_AFTER_MS)).toHaveLength(2);
  fire(due(EVICT_AFTER_MS)[0]);
  expect((await open(url + quiet)).statusCode).toBe(200);

  const texts = stalled.map(() => "");
  for (const [index, response] of stalled.entries()) response.on("data", (chunk) => (texts[index] += chunk));
  await expect.poll(() => stalled.filter(({ destroyed }) => destroyed).length).toBe(2);
  await expect.poll(() => due(RESUME_AFTER_MS).length, { message: "its backlog overflowed" }).toBe(1);
  fire(due(RESUME_AFTER_MS)[0]);
  const positions = () =>
    fields(texts[stalled.findIndex(({ destroyed }) => !destroyed)], "id").map((id) => parseInt(id, 10));
  await expect.poll(positions).toEqual(Array.from({ length: turns }, (_, turn) => turn + 2));
});
