// What the settings say about the allocator's ports: how they are protected, and whether gRPC and REST share one.
import { BlockList, isIP } from "node:net";
import type { Settings } from "../../shared/settings/settings.ts";
import { UserError } from "../../shared/support/errors.ts";

export type Exposure = "plaintext" | "tls" | "mtls";

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

function isLoopback(host: string): boolean {
  const version = isIP(host);
  if (version === 0) return host === "localhost";
  return LOOPBACK.check(host, version === 6 ? "ipv6" : "ipv4");
}

/** If both are 0, each gets a free port of its own. */
export const sharesPort = (settings: Settings): boolean =>
  settings["allocator.grpcPort"] === settings["allocator.httpPort"] && settings["allocator.grpcPort"] !== 0;

/** Throws rather than serve with less protection than the settings suggest. */
export function exposureOf(settings: Settings): Exposure {
  const tlsDirectory = settings["allocator.tlsDirectory"];
  const clientCaDirectory = settings["allocator.clientCaDirectory"];
  const host = settings["allocator.host"];
  if (settings["allocator.disableTls"] || (isLoopback(host) && !tlsDirectory && !clientCaDirectory)) return "plaintext";
  if (!tlsDirectory) {
    throw new UserError(
      `the allocator on ${JSON.stringify(host)} has no certificate: set allocator.tlsDirectory and ` +
        "allocator.clientCaDirectory, or let anyone who can reach it allocate with allocator.disableTls",
    );
  }
  if (settings["allocator.disableMtls"]) return "tls";
  if (clientCaDirectory) return "mtls";
  throw new UserError(
    "the allocator cannot check its clients: set allocator.clientCaDirectory, " +
      "or let anyone who can reach it allocate with allocator.disableMtls",
  );
}
