// A sidecar is told the gateway's address once, so games that outlive an `up` need the next gateway on the same port.
import { once } from "node:events";
import { createServer } from "node:net";
import { z } from "zod";
import { hostPort } from "../../../shared/service/listen.ts";
import type { Settings } from "../../../shared/settings/settings.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";
import { layoutOf, readKept, writePrivately } from "./folder.ts";

const keptSchema = z.object({ port: z.int().min(1).max(65_535) });

export function keepGatewayPort(data: string, url: string): void {
  writePrivately(layoutOf(data).gateway, { port: Number(new URL(url).port || 80) });
}

/** Tries the port first, since the usual advice for a taken port, --any-ports, would not help. */
export async function onEarlierGatewayPort(settings: Settings, data: string): Promise<Settings> {
  const port = readKept(layoutOf(data).gateway, keptSchema)?.port;
  if (port === undefined) return settings;
  const host = settings["gateway.host"];
  const probe = createServer((socket) => socket.destroy());
  await once(probe.listen(port, host), "listening").catch((error: unknown) => {
    throw new UserError(
      `the running games look for the gateway on ${hostPort(host, port)}, where it cannot listen (${messageOf(error)}); ` +
        "free that port, or set gateway.port to go on without their SDK calls",
    );
  });
  await once(probe.close(), "close");
  return { ...settings, "gateway.port": port };
}
