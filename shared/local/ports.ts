// Finds out whether a port of this machine is free, by listening on it for a moment.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { hasCode } from "./files.ts";

/** Rejects if it cannot listen. */
export async function probePort(host: string, port: number, protocol: "TCP" | "UDP"): Promise<void> {
  const listener =
    protocol === "UDP"
      ? createSocket("udp4").bind(port, host)
      : createServer((connection) => connection.destroy()).listen(port, host);
  try {
    await once(listener, "listening");
  } finally {
    await new Promise<void>((resolve) => listener.close(() => resolve()));
  }
}

/** The first of `hostPorts`, such as `7000/UDP`, that some program holds. */
export async function firstPortInUse(hostPorts: readonly string[]): Promise<string | undefined> {
  for (const hostPort of hostPorts) {
    const port = Number.parseInt(hostPort, 10);
    const protocol = hostPort.endsWith("/UDP") ? "UDP" : "TCP";
    // On macOS, a listener on one of these addresses does not keep another from listening on the other.
    for (const host of ["0.0.0.0", "127.0.0.1"]) {
      try {
        await probePort(host, port, protocol);
      } catch (error) {
        // Any other error is left for the game to meet, since it may have a right that the runtime lacks.
        if (hasCode(error, "EADDRINUSE")) return hostPort;
      }
    }
  }
  return undefined;
}
