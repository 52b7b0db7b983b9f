// Ports that a stack takes again at its next start.
import { once } from "node:events";
import { createServer } from "node:net";
import { z } from "zod";
import { hostPort } from "../../../../shared/service/listen.ts";
import type { Settings } from "../../../../shared/settings/settings.ts";
import { messageOf, UserError } from "../../../../shared/support/errors.ts";
import { layoutOf, readKept, writePrivately } from "./folder.ts";

type Listener = "gateway" | "api";

const keptSchema = z.object({ port: z.int().min(1).max(65_535) });

const keptPort = (data: string, listener: Listener) => readKept(layoutOf(data)[listener], keptSchema)?.port;

export function keepPort(data: string, listener: Listener, url: string): void {
  writePrivately(layoutOf(data)[listener], { port: Number(new URL(url).port || 80) });
}

async function tryPort(host: string, port: number): Promise<void> {
  const probe = createServer((socket) => socket.destroy());
  await once(probe.listen(port, host), "listening");
  await once(probe.close(), "close");
}

/**
 * A sidecar is told the gateway's address once, so games that outlive an `up` need the next gateway on the same port.
 * Tries the port first, since the usual advice for a taken port, --any-ports, would not help.
 */
export async function onEarlierGatewayPort(settings: Settings, data: string): Promise<Settings> {
  const port = keptPort(data, "gateway");
  if (port === undefined) return settings;
  const host = settings["gateway.host"];
  await tryPort(host, port).catch((error: unknown) => {
    throw new UserError(
      `the running games look for the gateway on ${hostPort(host, port)}, where it cannot listen (${messageOf(error)}); ` +
        "free that port, or set gateway.port to go on without their SDK calls",
    );
  });
  return { ...settings, "gateway.port": port };
}

/** The console's open tabs, its links and its sign-in all belong to one port. 0, for any, if that is taken. */
export async function earlierApiPort(data: string, host: string): Promise<number> {
  const port = keptPort(data, "api");
  if (port === undefined) return 0;
  return tryPort(host, port).then(
    () => port,
    () => 0,
  );
}
