// Asks the operating system who listens on a port. Binding the port to find out could take it from a game that is about
// to, a datagram proves nothing if the game ignores it, and a connection could count as a player.
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { type Listener, listenersInNetstat, listenersInProc } from "../rules/sockets.ts";

const NETSTAT_LIMITS = { timeout: 5_000, maxBuffer: 64 * 1024 * 1024 };

async function readTable(name: string): Promise<string> {
  try {
    return await readFile(`/proc/net/${name}`, "latin1");
  } catch (error) {
    // A kernel without IPv6 has no tables for it.
    if (name.endsWith("6") && (error as NodeJS.ErrnoException).code === "ENOENT") return "";
    throw error;
  }
}

export async function listenersOn(port: number, transport: Listener["transport"]): Promise<Listener[]> {
  const name = transport.toLowerCase();
  if (process.platform === "darwin") {
    const { stdout } = await promisify(execFile)("/usr/sbin/netstat", ["-anl", "-p", name], NETSTAT_LIMITS);
    return listenersInNetstat(stdout, port);
  }
  const tables = await Promise.all([readTable(name), readTable(`${name}6`)]);
  return listenersInProc(tables.join("\n"), transport, port);
}
