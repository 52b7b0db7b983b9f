// As much of a Teeworlds 0.7 client as it takes to hold a slot on a server.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { onTestFinished } from "vitest";
import { serverTokenIn, tokenRequest } from "../../services/sidecar/rules/teeworlds.ts";

const KEEP_ALIVE = 0;
const CONNECT = 1;
const CLOSE = 4;
const OWN_TOKEN = Buffer.from("test");

/** Resolves, once the server has accepted it, with the function that leaves. */
export async function joinTeeworlds(port, onFinished = onTestFinished) {
  const socket = createSocket("udp4");
  const send = (datagram) => socket.send(datagram, port, "127.0.0.1");
  send(tokenRequest(OWN_TOKEN));
  const token = serverTokenIn((await once(socket, "message"))[0], OWN_TOKEN);
  const control = (message) => Buffer.from([0x04, 0, 0, ...token, message]);
  send(Buffer.concat([control(CONNECT), OWN_TOKEN], 520));
  await once(socket, "message");
  const timer = setInterval(() => send(control(KEEP_ALIVE)), 500);
  onFinished(() => {
    clearInterval(timer);
    socket.close();
  });
  return () => {
    clearInterval(timer);
    send(control(CLOSE));
  };
}
