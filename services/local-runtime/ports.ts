import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { hasCode } from "./files.ts";

async function tryToBind(hostPort: string, host: string): Promise<void> {
  const port = Number.parseInt(hostPort, 10);
  const listener = hostPort.endsWith("/UDP")
    ? createSocket("udp4").bind(port, host)
    : createServer((connection) => connection.destroy()).listen(port, host);
  try {
    await once(listener, "listening");
  } finally {
    await new Promise<void>((resolve) => listener.close(() => resolve()));
  }
}

/** The first of `hostPorts` that some program holds. */
export async function takenPort(hostPorts: readonly string[]): Promise<string | undefined> {
  for (const hostPort of hostPorts) {
    // On macOS a listener on one of these does not keep another from the other.
    for (const host of ["0.0.0.0", "127.0.0.1"]) {
      try {
        await tryToBind(hostPort, host);
      } catch (error) {
        // Any other refusal is for the game to meet: it may have a right that the runtime lacks.
        if (hasCode(error, "EADDRINUSE")) return hostPort;
      }
    }
  }
  return undefined;
}
