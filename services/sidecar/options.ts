import { parseArgs } from "node:util";
import { type EntityKey, serverKey } from "../../shared/domain/keys.ts";
import { messageOf, UserError } from "../../shared/support/errors.ts";

export interface Options {
  server: EntityKey;
  /** Empty means all interfaces. */
  address: string;
  healthAddress: string;
  grpcPort: number;
  httpPort: number;
  healthPort: number;
  gatewayUrl: URL;
  tokenFile: string;
  directory: string;
  logLevel: string;
}

/** Each flag, and the variable that it beats. */
const VARIABLES = {
  "gameserver-name": "GAMESERVER_NAME",
  "pod-namespace": "POD_NAMESPACE",
  address: "ADDRESS",
  "health-address": "HEALTH_ADDRESS",
  "grpc-port": "GRPC_PORT",
  "http-port": "HTTP_PORT",
  "health-port": "HEALTH_PORT",
  "gateway-url": "MATCHYARD_GATEWAY_URL",
  "token-file": "MATCHYARD_TOKEN_FILE",
  directory: "MATCHYARD_SIDECAR_DIRECTORY",
  "log-level": "LOG_LEVEL",
} as const;
type Flag = keyof typeof VARIABLES;

const LOG_LEVELS = ["fatal", "error", "warn", "info", "debug", "trace"];

function readFlags(args: string[]): Partial<Record<Flag, string>> {
  const flags = Object.keys(VARIABLES);
  try {
    return parseArgs({ args, options: Object.fromEntries(flags.map((flag) => [flag, { type: "string" }] as const)) })
      .values;
  } catch (error) {
    throw new UserError(`${messageOf(error)}; the sidecar takes --${flags.join(", --")}`);
  }
}

export function readOptions(args: string[], environment: NodeJS.ProcessEnv): Options {
  const flags = readFlags(args);
  const given = (flag: Flag) => flags[flag] ?? (environment[VARIABLES[flag]] || undefined);
  const refuse = (flag: Flag, why: string): never => {
    throw new UserError(`--${flag} (or ${VARIABLES[flag]}) ${why}`);
  };
  const required = (flag: Flag) => given(flag) || refuse(flag, "must be set");
  const port = (flag: Flag, fallback: number) => {
    const text = given(flag) ?? String(fallback);
    return /^\d+$/.test(text) && Number(text) <= 65_535 ? Number(text) : refuse(flag, "must be from 0 to 65535");
  };
  const name = required("gameserver-name");
  const address = given("address") ?? "localhost";
  const url = URL.parse(required("gateway-url"));
  const logLevel = given("log-level")?.toLowerCase() ?? "info";
  return {
    server: serverKey(required("pod-namespace"), name),
    address,
    healthAddress: given("health-address") ?? address,
    grpcPort: port("grpc-port", 9357),
    httpPort: port("http-port", 9358),
    healthPort: port("health-port", 8080),
    gatewayUrl: url && /^(http|ws)s?:$/.test(url.protocol) ? url : refuse("gateway-url", "must be an http(s) URL"),
    tokenFile: required("token-file"),
    directory: required("directory"),
    logLevel: LOG_LEVELS.includes(logLevel) ? logLevel : refuse("log-level", `must be one of ${LOG_LEVELS.join(", ")}`),
  };
}
