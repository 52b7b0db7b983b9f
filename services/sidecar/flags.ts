// Agones's flags and ours, read as Go reads them.
import { parseArgs } from "node:util";
import { messageOf, UserError } from "../../shared/support/errors.ts";

/** Each flag, and the environment variable that is read if the flag is absent. */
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
  network: "MATCHYARD_SIDECAR_NETWORK",
  "log-level": "LOG_LEVEL",
  local: "LOCAL",
  file: "FILE",
  test: "TEST",
  "sdk-name": "SDK_NAME",
  delay: "DELAY",
  timeout: "TIMEOUT",
  "feature-gates": "FEATURE_GATES",
} as const;
type Flag = keyof typeof VARIABLES;

/** They mean nothing here, but a command line that was written for Agones may hold them. */
const IGNORED = ["kubeconfig", "graceful-termination", "request-rate-limit"];
/** They say where a dev server is. The command line reads their variables, in its own order. */
const STACK_FLAGS = ["data", "server", "token", "namespace"] as const;
/** These take a value only after `=`. */
const SWITCHES = ["--local", "--graceful-termination"];
const NAMES = [...Object.keys(VARIABLES), ...STACK_FLAGS, ...IGNORED];

/** Rewrites a switch or a short flag in the long form that `parseArgs` takes. */
function toLongForm(argument: string): string {
  if (SWITCHES.includes(argument)) return `${argument}=true`;
  if (argument === "-n") return "--namespace";
  if (argument === "-f") return "--file";
  return argument.replace(/^-n=?/, "--namespace=").replace(/^-f=?/, "--file=");
}

export class Flags {
  readonly #values: Partial<Record<string, string>>;
  readonly #environment: NodeJS.ProcessEnv;

  constructor(args: string[], environment: NodeJS.ProcessEnv) {
    this.#environment = environment;
    const options = Object.fromEntries(NAMES.map((name) => [name, { type: "string" }] as const));
    try {
      this.#values = parseArgs({ args: args.map(toLongForm), options }).values;
    } catch (error) {
      throw new UserError(`${messageOf(error)}; the sidecar takes --${NAMES.join(", --")}`);
    }
  }

  /** From the command line, or else from the environment. */
  get(flag: Flag): string | undefined {
    return this.#values[flag] ?? (this.#environment[VARIABLES[flag]] || undefined);
  }

  /** From the command line alone. */
  fromCommandLine(flag: Flag | (typeof STACK_FLAGS)[number]): string | undefined {
    return this.#values[flag];
  }

  refuse(flag: Flag, why: string): never {
    throw new UserError(`--${flag} (or ${VARIABLES[flag]}) ${why}`);
  }

  required(flag: Flag): string {
    return this.get(flag) || this.refuse(flag, "must be set");
  }

  integer(flag: Flag, fallback: number, max: number): number {
    const text = this.get(flag) ?? String(fallback);
    if (!/^\d+$/.test(text) || Number(text) > max) this.refuse(flag, `must be from 0 to ${max}`);
    return Number(text);
  }

  isOn(flag: Flag): boolean {
    const text = this.get(flag) ?? "false";
    if (/^(1|t|true)$/i.test(text)) return true;
    if (/^(0|f|false)$/i.test(text)) return false;
    return this.refuse(flag, "must be true or false");
  }
}
