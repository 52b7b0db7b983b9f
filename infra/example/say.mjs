// Sends one UDP datagram to a game server and prints the answer.
import { createSocket } from "node:dgram";

const [target = "", ...words] = process.argv.slice(2);
const [, host = "127.0.0.1", port] = /^(?:\[?(.+?)\]?:)?(\d+)$/.exec(target) ?? [];

function fail(message) {
  console.error(message);
  process.exit(1);
}

const isPort = port > 0 && port < 65_536;
if (!isPort || words.length === 0) fail("usage: node say.mjs [HOST:]PORT TEXT");
const socket = createSocket(host.includes(":") ? "udp6" : "udp4");
setTimeout(fail, 5_000, `port ${port} of ${host} did not answer`).unref();
socket.on("error", (error) => fail(error.message));
socket.on("message", (answer) => {
  const text = answer.toString().trim();
  // Control characters could drive the terminal.
  console.log(text.replace(/\p{Cc}/gu, " "));
  socket.close();
});
socket.send(words.join(" "), Number(port), host);
