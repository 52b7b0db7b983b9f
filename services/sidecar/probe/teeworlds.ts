import { randomBytes } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { infoRequest, playersInInfo, serverTokenIn, tokenRequest } from "../rules/teeworlds.ts";
import { type Query, REPLY_TIMEOUT_MS } from "./query.ts";

/** Each query has a socket of its own, so a late reply to an earlier one cannot be taken for its answer. */
export const teeworldsQuery: Query = async (address, port) => {
  const socket = createSocket(address.includes(":") ? "udp6" : "udp4");
  const exchange = async (request: Buffer): Promise<Buffer> => {
    socket.send(request);
    const [reply] = await once(socket, "message", { signal: AbortSignal.timeout(REPLY_TIMEOUT_MS) });
    return reply;
  };
  try {
    socket.connect(port, address);
    await once(socket, "connect");
    const ownToken = randomBytes(4);
    const serverToken = serverTokenIn(await exchange(tokenRequest(ownToken)), ownToken);
    return playersInInfo(await exchange(infoRequest(serverToken, ownToken)));
  } finally {
    socket.close();
  }
};
