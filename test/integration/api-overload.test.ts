import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { get } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { DRAIN_WITHIN_MS, MAX_DRAINED_BYTES } from "../../services/api/server.ts";
import { MAX_DOWNLOADS, MAX_FOLLOWERS } from "../../services/api/streams.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { deferred } from "../../shared/support/async.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { MAX_DOCUMENT_BYTES } from "../../shared/support/documents.ts";
import { startApi, TOKENS } from "../support/api.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, MAIN } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";
import { readyServer } from "../support/world.ts";

const FULL = TOKENS["api.token"];
const READ = TOKENS["api.readToken"];
const MIB = 1024 * 1024;

const times = (count, make) => Promise.all(Array.from({ length: count }, make));
const cli = (url, token, ...args) =>
  runProgram(process.execPath, [MAIN, ...args], {
    env: { ...process.env, MATCHYARD_SERVER: url, MATCHYARD_TOKEN: token },
  });

test("followers cannot starve the incident tools, and the read-only token cannot starve an operator", async () => {
  const log = await joinLog(await startNats());
  await log.given(readyServer("a"));
  const { url, call } = await startApi(log);
  /** Reads nothing but the status. */
  async function hold(path, token) {
    const request = get(url + path, { headers: { authorization: `Bearer ${token}` } }).on("error", () => {});
    onTestFinished(() => void request.destroy());
    return (await once(request, "response"))[0].statusCode;
  }
  const works = async (token, ...args) => expect(await cli(url, token, ...args), args[0]).toMatchObject({ code: 0 });

  for (const token of [READ, FULL]) {
    expect(new Set(await times(MAX_FOLLOWERS, () => hold("/v1/events?after=1", token)))).toEqual(new Set([200]));
    const refusal = await (await call("/v1/events?follow=true", { token })).json();
    expect(refusal).toMatchObject({ code: 429, message: expect.stringContaining(`${MAX_FOLLOWERS} followers`) });
  }
  await works(READ, "explain", "gs/a");
  await works(READ, "events");

  // Held at their base, as a client that stops reading holds them later.
  const held = deferred();
  onTestFinished(() => held.resolve());
  const { prototype } = Snapshots;
  const { baseFor } = prototype;
  const stalling = vi.spyOn(prototype, "baseFor").mockImplementation(function (...range) {
    return held.promise.then(() => baseFor.apply(this, range));
  });
  expect(new Set(await times(MAX_DOWNLOADS, () => hold("/v1/archive", READ)))).toEqual(new Set([200]));
  await expect.poll(() => stalling.mock.calls.length).toBe(MAX_DOWNLOADS);
  stalling.mockRestore();
  for (const path of ["/v1/archive", "/v1/events"]) expect(await hold(path, READ)).toBe(429);
  await works(FULL, "export", join(temporaryFolder(), "all.gz"));
  await works(FULL, "replay", "--verify");
  expect(await hold("/v1/events", FULL)).toBe(200);
});

/** A client on a bare socket, as many are: it reads nothing until it has sent all. */
async function sender(url, line, headers) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  const write = (data) =>
    new Promise((resolve, reject) => socket.write(data, (error) => (error ? reject(error) : resolve())));
  await write([`${line} HTTP/1.1`, "host: api", ...headers, "", ""].join("\r\n"));
  return { socket, write };
}

test("a client that is still sending gets its refusal, and is waited for only so much and so long", async () => {
  const deadlines = [];
  const after = (ms, action) => {
    if (ms === DRAIN_WITHIN_MS) deadlines.push(action);
    return systemClock.after(ms, action);
  };
  const { url, call } = await startApi(await joinLog(await startNats()), {}, { ...systemClock, after });
  const operator = `authorization: Bearer ${FULL}`;
  const limit = `a request may have ${MAX_DOCUMENT_BYTES} bytes at most`;
  // More than the sockets' buffers hold.
  const body = Buffer.alloc(16 * MIB, "#");
  async function responseTo(line, authorization, isChunked = false) {
    const length = isChunked ? "transfer-encoding: chunked" : `content-length: ${body.length}`;
    const { socket, write } = await sender(url, line, [authorization, length]);
    for (const part of isChunked ? [`${body.length.toString(16)}\r\n`, body, "\r\n0\r\n\r\n"] : [body])
      await write(part);
    return JSON.parse((await text(socket)).split("\r\n\r\n")[1]);
  }

  const { paths } = await (await call("/v1/openapi.json")).json();
  const changes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).flatMap((method) => (method === "get" ? [] : `${method.toUpperCase()} ${path}`)),
  );
  expect(changes).toContain("POST /v1/apply");
  for (const line of changes) {
    expect(await responseTo(line.replace(/\{\w+\}/g, "gs"), operator), line).toMatchObject({
      code: 413,
      message: limit,
    });
  }
  expect(await responseTo("POST /v1/apply", operator, true)).toMatchObject({ code: 413, message: limit });
  expect(await responseTo("POST /v1/apply", `authorization: Bearer ${READ}`)).toMatchObject({ code: 403 });
  expect(await responseTo("POST /v1/apply", "authorization: none")).toMatchObject({ code: 401 });
  expect(await responseTo("POST /v1/%zz", operator)).toMatchObject({ code: 400 });
  const large = body.subarray(0, 4_000_000);
  expect(await (await call("/v1/apply", { method: "POST", body: large })).json()).toMatchObject({ message: limit });
  const file = join(temporaryFolder(), "large.yaml");
  writeFileSync(file, large);
  expect((await cli(url, FULL, "apply", "-f", file)).stderr).toContain(`limit of ${MAX_DOCUMENT_BYTES} bytes`);

  const huge = [operator, `content-length: ${10 * MAX_DRAINED_BYTES}`];
  const endless = await sender(url, "POST /v1/apply", huge);
  const flood = async () => {
    for (let sent = 0; sent < 2 * MAX_DRAINED_BYTES; sent += body.length) await endless.write(body);
  };
  await expect(flood()).rejects.toThrow();
  expect(endless.socket.bytesWritten).toBeGreaterThan(MAX_DRAINED_BYTES);
  const { socket: silent } = await sender(url, "POST /v1/apply", huge);
  expect(String(await once(silent, "data"))).toContain("HTTP/1.1 413");
  deadlines.at(-1)();
  await once(silent, "close");
});
