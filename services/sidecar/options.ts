import { type EntityKey, serverKey } from "../../shared/domain/keys.ts";
import { getOwn } from "../../shared/support/records.ts";
import { Flags } from "./flags.ts";

/** What every mode takes. */
export interface CommonOptions {
  /** Empty means all interfaces. */
  address: string;
  grpcPort: number;
  httpPort: number;
  delayMs: number;
  logLevel: string;
}

export interface Options extends CommonOptions {
  server: EntityKey;
  healthAddress: string;
  healthPort: number;
  gatewayUrl: URL;
  tokenFile: string;
  directory: string;
  /** Whose network the sidecar and the game are in, which says on which number of a port the game listens. */
  network: "host" | "container";
}

const LOG_LEVELS = ["fatal", "error", "warn", "info", "debug", "trace"];
const AGONES_LEVELS = { warning: "warn", panic: "fatal" };
const LAST_PORT = 65_535;
/** One timer can wait only a little longer than this. */
const LONGEST_WAIT_SECONDS = 2_000_000;

export const seconds = (flags: Flags, flag: "delay" | "timeout"): number =>
  flags.integer(flag, 0, LONGEST_WAIT_SECONDS);

export function commonOptions(flags: Flags): CommonOptions {
  const given = flags.get("log-level")?.toLowerCase() ?? "info";
  const logLevel = getOwn(AGONES_LEVELS, given) ?? given;
  if (!LOG_LEVELS.includes(logLevel)) flags.refuse("log-level", `must be one of ${LOG_LEVELS.join(", ")}`);
  return {
    address: flags.get("address") ?? "localhost",
    grpcPort: flags.integer("grpc-port", 9357, LAST_PORT),
    httpPort: flags.integer("http-port", 9358, LAST_PORT),
    delayMs: seconds(flags, "delay") * 1_000,
    logLevel,
  };
}

function httpUrl(flags: Flags, text: string): URL {
  const url = URL.parse(text);
  if (!url || !/^(http|ws)s?:$/.test(url.protocol)) flags.refuse("gateway-url", "must be an http(s) URL");
  return url;
}

/** For the sidecar of a server that lives in the log. */
export function readOptions(args: string[], environment: NodeJS.ProcessEnv): Options {
  const flags = new Flags(args, environment);
  const common = commonOptions(flags);
  const name = flags.required("gameserver-name");
  const url = flags.required("gateway-url");
  const network = flags.get("network") ?? "host";
  if (network !== "host" && network !== "container") return flags.refuse("network", "must be host or container");
  return {
    ...common,
    network,
    server: serverKey(flags.required("pod-namespace"), name),
    healthAddress: flags.get("health-address") ?? common.address,
    healthPort: flags.integer("health-port", 8080, LAST_PORT),
    gatewayUrl: httpUrl(flags, url),
    tokenFile: flags.required("token-file"),
    directory: flags.required("directory"),
  };
}
