import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { a2sAnswers, quake3Answers, udpServer } from "../../../test/support/query-servers.ts";
import { addressesToQuery, listenersInNetstat, listenersInProc } from "../rules/sockets.ts";
import { playersInInfo } from "../rules/teeworlds.ts";
import { loadCheck } from "./check.ts";

const check = async (protocol, port, transport = "UDP") => (await loadCheck({ protocol, transport }, port))();

/** It is below the ports that the kernel and other tests choose, and free by both transports. */
async function unusedPort() {
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(9_100, 9_300);
    if ("failure" in (await check("port", port, "TCPUDP"))) return port;
  }
  throw new Error("no port is free");
}

async function tcpServer(onConnection) {
  const server = createServer(onConnection);
  await once(server.listen(await unusedPort(), "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

test("the port probe finds a silent UDP game while it listens, and sends it nothing", async () => {
  const port = await unusedPort();
  const closed = { failure: `nothing listens on port ${port}/UDP` };
  expect(await check("port", port)).toEqual(closed);
  const received = [];
  const socket = createSocket("udp4").on("message", (datagram) => received.push(String(datagram)));
  await once(socket.bind(port, "127.0.0.1"), "listening");
  expect(await check("port", port)).toEqual({});
  socket.send("first", port, "127.0.0.1");
  await expect.poll(() => received).toEqual(["first"]);
  await once(socket.close(), "close");
  expect(await check("port", port)).toEqual(closed);
});

test("it goes by the port's protocol, and says so if the game uses the other", async () => {
  const port = await tcpServer(() => expect.unreachable("a connection could count as a player"));
  expect([await check("port", port, "TCP"), await check("port", port, "TCPUDP")]).toEqual([{}, {}]);
  expect((await check("port", port)).failure).toContain('give its port "protocol: TCP"');
});

test("Linux's tables give every form of address, and leave out sockets that have a peer", () => {
  const table = [
    "   0: 0200007F:1B58 00000000:0000 07 00000000:00000000",
    "   1: 0100007F:1B58 0100007F:0035 01 00000000:00000000",
    "   2: 0100007F:1B59 00000000:0000 07 00000000:00000000",
    "1003: 00000000000000000000000001000000:1B58 00000000000000000000000000000000:0000 07 0",
    "1004: 0000000000000000FFFF00000300007F:1B58 00000000000000000000000000000000:0000 07 0",
    "1005: 00000000000000000000000000000000:1B58 00000000000000000000000000000000:0000 07 0",
  ];
  const listeners = listenersInProc(table.join("\n"), "UDP", 7000);
  expect(listeners.map(({ address }) => address)).toEqual(["127.0.0.2", "::1", "127.0.0.3", "::"]);
  expect(addressesToQuery(listeners)).toEqual(["127.0.0.2", "127.0.0.3", "127.0.0.1", "::1"]);
});

test("so does macOS's", () => {
  const output = [
    "tcp4       0      0  127.0.0.1.7000         127.0.0.1.50000        ESTABLISHED",
    "tcp46      0      0  *.7000                 *.*                    LISTEN     ",
    "tcp4       0      0  127.0.0.1.7000         *.*                    CLOSED",
    "udp4       0      0  *.17000                *.*                               ",
    "udp6       0      0  ::1.7000               *.*                               ",
  ];
  expect(listenersInNetstat(output.join("\n"), 7000)).toEqual([
    { transport: "TCP", address: "::" },
    { transport: "UDP", address: "::1" },
  ]);
});

test.each([
  ["valve", a2sAnswers({ players: 5, bots: 2, capacity: 24 }), { present: 3, capacity: 24 }],
  ["quake3", quake3Answers([0, 48, 0]), { present: 1, capacity: 12 }],
])("%s counts players and no bots", async (protocol, answers, players) => {
  expect(await check(protocol, (await udpServer(answers)).port)).toEqual({ players });
});

test("Minecraft's count is not that of its sample of names", async () => {
  const json = JSON.stringify({ players: { max: 20, online: 7, sample: [{ name: "a" }] } });
  const reply = Buffer.concat([Buffer.from([json.length + 2, 0, json.length]), Buffer.from(json)]);
  const port = await tcpServer((socket) => socket.on("error", () => {}).once("data", () => socket.end(reply)));
  expect(await check("minecraftvanilla", port)).toEqual({ players: { present: 7, capacity: 20 } });
});

test("nonsense is no answer", async () => {
  const { port } = await udpServer(() => "nonsense");
  expect(await check("teeworlds", port)).toEqual({ failure: expect.stringContaining("does not answer") });
});

test("Teeworlds's spectators count, its bots do not, and a reply that is cut short is refused", () => {
  const client = (flags) => `name\0clan\0\x40\x81\x02${flags}`;
  const clients = ["\0", "\x01", "\x02"].map(client).join("");
  const text = `!tokntokn\xff\xff\xff\xffinf3\x000.7.5\0name\0\0dm1\0DM\0\0\x01\x02\x08\x03\x80\x01${clients}`;
  const datagram = Buffer.from(text, "latin1");
  expect(playersInInfo(datagram)).toEqual({ present: 2, capacity: 64 });
  expect(() => playersInInfo(datagram.subarray(0, -4))).toThrow();
});
