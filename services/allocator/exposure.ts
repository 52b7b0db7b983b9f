import { BlockList, isIP } from "node:net";
import type { Settings } from "../../shared/settings/settings.ts";
import { UserError } from "../../shared/support/errors.ts";

export type Exposure = "plaintext" | "tls" | "mtls";

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

const isLoopback = (host: string): boolean =>
  host === "localhost" || (isIP(host) !== 0 && LOOPBACK.check(host, isIP(host) === 6 ? "ipv6" : "ipv4"));

/** 0 and 0 are two free ports. */
export const sharesPort = (settings: Settings): boolean =>
  settings["allocator.grpcPort"] === settings["allocator.httpPort"] && settings["allocator.grpcPort"] !== 0;

/** Throws rather than serve with less protection than the settings suggest. */
export function exposureOf(settings: Settings): Exposure {
  const pair = settings["allocator.tlsDirectory"];
  const clientCas = settings["allocator.clientCaDirectory"];
  const host = settings["allocator.host"];
  if (settings["allocator.disableTls"] || (isLoopback(host) && !pair && !clientCas)) return "plaintext";
  if (!pair) {
    throw new UserError(
      `the allocator on ${JSON.stringify(host)} has no certificate: set allocator.tlsDirectory and ` +
        "allocator.clientCaDirectory, or let anyone who can reach it allocate with allocator.disableTls",
    );
  }
  if (settings["allocator.disableMtls"]) return "tls";
  if (clientCas) return "mtls";
  throw new UserError(
    "the allocator cannot check its clients: set allocator.clientCaDirectory, " +
      "or let anyone who can reach it allocate with allocator.disableMtls",
  );
}
