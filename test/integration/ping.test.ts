import { createSocket } from "node:dgram";
import { expect, onTestFinished, test, vi } from "vitest";
import { MAIN, serve } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";

const NO_NATS = { settings: {} };

function sender(endpoint) {
  const echoes = [];
  const socket = createSocket("udp4", (echo) => echoes.push(echo));
  onTestFinished(() => void socket.close());
  const port = Number(endpoint.split(":")[1]);
  return { echoes, send: (data) => new Promise((resolve) => socket.send(data, port, "127.0.0.1", resolve)) };
}

test("without NATS it answers any HTTP request, echoes datagrams and stops cleanly", async () => {
  const { endpoints, stop } = await serve("ping", NO_NATS);
  for (const method of ["GET", "POST"]) {
    const response = await fetch(`${endpoints.pingHttp}/any/path?x=1`, { method });
    expect([response.status, await response.text()]).toEqual([200, "ok"]);
  }
  expect((await fetch(`${endpoints.health}/ready`)).status).toBe(200);
  const { echoes, send } = sender(endpoints.pingUdp);
  for (const data of [Buffer.from([7, 0, 0]), Buffer.alloc(2_000, 1)]) await send(data);
  await expect.poll(() => echoes).toEqual([Buffer.from([7, 0, 0]), Buffer.alloc(1_024, 1)]);
  expect(await stop()).toBe(0);
});

test("it takes Agones's variables, and limits each sender apart", async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("HTTP_RESPONSE", "eu-west");
  vi.stubEnv("UDP_RATE_LIMIT", "1");
  const { endpoints } = await serve("ping", NO_NATS, { "ping.httpRateLimit": 1 });
  expect(await (await fetch(endpoints.pingHttp)).text()).toBe("eu-west");
  const statuses = await Promise.all(Array.from({ length: 20 }, async () => (await fetch(endpoints.pingHttp)).status));
  expect(statuses).toContain(429);
  expect(await (await fetch(`${endpoints.pingHttp}/live`)).text()).toBe("ok");

  const busy = sender(endpoints.pingUdp);
  const quiet = sender(endpoints.pingUdp);
  for (let sent = 0; sent < 50; sent++) await busy.send("busy");
  await quiet.send("quiet");
  await expect.poll(() => quiet.echoes.length > 0 && busy.echoes.length > 0).toBe(true);
  expect(busy.echoes.length).toBeLessThan(10);
});

test("a negative rate stops it from starting", async () => {
  const env = { ...process.env, UDP_RATE_LIMIT: "-1" };
  const { code, stderr } = await runProgram(process.execPath, [MAIN, "serve", "ping"], { env });
  expect([code, stderr]).toEqual([1, "matchyard: UDP_RATE_LIMIT must be a number from 0 to 1000000\n"]);
});
