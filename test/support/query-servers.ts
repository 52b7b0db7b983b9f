// Small stand-ins for games that answer queries, on loopback. All end with the test.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { onTestFinished } from "vitest";

const HEADER = "\xff\xff\xff\xff";

/** `answer` gets each datagram as Latin-1 text, and returns the reply, if any. */
export async function udpServer(answer, address = "127.0.0.1") {
  const socket = createSocket(address.includes(":") ? "udp6" : "udp4");
  const server = { port: 0, received: 0 };
  socket.on("message", (datagram, sender) => {
    server.received += 1;
    const reply = answer(datagram.toString("latin1"));
    if (reply) socket.send(Buffer.from(reply, "latin1"), sender.port, sender.address);
  });
  await once(socket.bind(0, address), "listening");
  onTestFinished(() => void socket.close());
  server.port = socket.address().port;
  return server;
}

/** Valve's A2S_INFO, with its challenge. `game` is read at each query, and its `players` include its `bots`. */
export const a2sAnswers = (game) => (request) => {
  if (!request.endsWith("1234")) return `${HEADER}A1234`;
  const counts = String.fromCharCode(game.players, game.capacity, game.bots);
  return `${HEADER}I\x11name\0map\0folder\0game\0\x01\0${counts}dl\0\x001.0\0\0`;
};

/** Each client is given by its ping, which is 0 for a bot. */
export const quake3Answers = (pings) => () =>
  `${HEADER}statusResponse\n\\sv_maxclients\\12\\mapname\\q3dm1\n${pings.map((ping) => `0 ${ping} "name"\n`).join("")}`;
