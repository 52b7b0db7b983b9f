import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import type { Duplex } from "node:stream";
import { messageOf, UserError } from "../support/errors.ts";
import { http } from "../support/http.ts";

export const hostPort = (host: string, port: number): string =>
  host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;

/** The error for a listener that cannot start. `setting` names what the user should change. */
export const cannotListen = (host: string, port: number, setting: string, error: unknown): UserError =>
  new UserError(`cannot listen on ${hostPort(host, port)} (${messageOf(error)}); change ${setting}`);

/** Resolves with host:port. An empty host means every address, including IPv6 if the machine has it. */
export async function listen(server: Server, host: string, port: number, setting: string): Promise<string> {
  await once(server.listen(port, host || undefined), "listening").catch((error: unknown) => {
    throw cannotListen(host, port, setting, error);
  });
  const bound = server.address() as AddressInfo;
  return hostPort(host || bound.address, bound.port);
}

/** Answers an HTTP upgrade request, such as a WebSocket's, with an error, and hangs up. */
export function refuseUpgrade(socket: Duplex, status: number, reason: string): void {
  const head = `HTTP/1.1 ${status} ${http.STATUS_CODES[status]}\r\nconnection: close\r\ncontent-type: text/plain`;
  socket.end(`${head}\r\ncontent-length: ${Buffer.byteLength(reason)}\r\n\r\n${reason}`, () => socket.destroy());
}
