// Ports that a stack takes again at its next start.
import { z } from "zod";
import { readJson } from "../../../../shared/local/files.ts";
import { probePort } from "../../../../shared/local/ports.ts";
import { hostPort } from "../../../../shared/service/listen.ts";
import type { Settings } from "../../../../shared/settings/settings.ts";
import { messageOf, UserError } from "../../../../shared/support/errors.ts";
import { dataPathsOf, writePrivateJson } from "./data-folder.ts";

type Listener = "gateway" | "api";

const portFileSchema = z.object({ port: z.int().min(1).max(65_535) });

const savedPort = (data: string, listener: Listener) => readJson(dataPathsOf(data)[listener], portFileSchema)?.port;

export function savePort(data: string, listener: Listener, url: string): void {
  writePrivateJson(dataPathsOf(data)[listener], { port: Number(new URL(url).port || 80) });
}

/**
 * A sidecar is told the gateway's address once, so games that outlive an `up` need the next gateway on the same port.
 * The port is tried here, since the usual advice for a taken port, --any-ports, would not help.
 */
export async function withPreviousGatewayPort(settings: Settings, data: string): Promise<Settings> {
  const port = savedPort(data, "gateway");
  if (port === undefined) return settings;
  const host = settings["gateway.host"];
  try {
    await probePort(host, port, "TCP");
  } catch (error) {
    throw new UserError(
      `the running games look for the gateway on ${hostPort(host, port)}, where it cannot listen (${messageOf(error)}); ` +
        "free that port, or set gateway.port to go on without their SDK calls",
    );
  }
  return { ...settings, "gateway.port": port };
}

/**
 * The api's port of the last run, since the console's open tabs, its links and its sign-in all belong to one port. If
 * that port is taken, this is 0, which stands for any.
 */
export async function previousApiPort(data: string, host: string): Promise<number> {
  const port = savedPort(data, "api");
  if (port === undefined) return 0;
  try {
    await probePort(host, port, "TCP");
    return port;
  } catch {
    return 0;
  }
}
