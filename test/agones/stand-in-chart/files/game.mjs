// A game that works with either sidecar. A datagram `METHOD PATH [JSON]` is a call of the REST SDK, EXIT ends the
// process, and anything else is answered with the id of this run, which a match must keep from start to end.
import { randomUUID } from "node:crypto";
import { createSocket } from "node:dgram";
import { request } from "node:http";
import { text } from "node:stream/consumers";

const run = randomUUID();
const call = (method, path, body = "{}") =>
  new Promise((resolve, reject) => {
    const options = { host: "127.0.0.1", port: process.env.AGONES_SDK_HTTP_PORT, method, path };
    request(options, (response) => resolve(text(response)))
      .on("error", reject)
      .end(method === "GET" ? undefined : body);
  });

const socket = createSocket("udp4").on("message", async (datagram, sender) => {
  const [method, path, body] = String(datagram).trim().split(" ");
  const answer = path ? await call(method, path, body).catch(String) : run;
  socket.send(answer, sender.port, sender.address, () => method === "EXIT" && process.exit(0));
});
socket.bind(7654);
process.on("SIGTERM", () => process.exit(0));
setInterval(() => call("POST", "/health").catch(() => {}), 2_000);
const ready = () => call("POST", "/ready").catch(() => setTimeout(ready, 200));
if (!process.env.NO_READY) ready();
