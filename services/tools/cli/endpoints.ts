// How a command finds the stack to talk to: by flags, by variables, or by the file that `up` wrote.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, UserError } from "../../../shared/support/errors.ts";

export const DEFAULT_DATA = ".matchyard";

/** What `up` writes to its folder once it is ready. The file may hold more. */
export interface Endpoints {
  api: string;
  allocatorHttp: string;
  /** host:port */
  allocatorGrpc: string;
  pingHttp?: string;
  /** host:port */
  pingUdp?: string;
  /** The api's bearer token. */
  token: string;
  /** The api's read-only token. */
  readToken: string;
}

/** What a command needs to reach a stack. Without `allocatorHttp`, allocations go through the api. */
export type Stack = Pick<Endpoints, "api" | "token"> & Partial<Endpoints>;

/** The options that every command takes. */
export interface GlobalOptions {
  data?: string;
  server?: string;
  token?: string;
  namespace?: string;
}

export const dataFolder = ({ data }: GlobalOptions): string => data ?? (process.env.MATCHYARD_DATA || DEFAULT_DATA);

export const endpointsFile = (data: string): string => join(data, "endpoints.json");

async function readEndpoints(data: string): Promise<Endpoints> {
  const file = endpointsFile(data);
  const text = await readFile(file, "utf8").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw new UserError(`cannot read ${file}: ${messageOf(error)}`);
    throw new UserError(
      `no stack is running in ${data} (there is no ${file}); start one with \`matchyard up\`, or name another with --data or --server`,
    );
  });
  try {
    const endpoints = JSON.parse(text);
    const requiredKeys = ["api", "allocatorHttp", "allocatorGrpc", "token"];
    if (requiredKeys.every((key) => typeof endpoints[key] === "string")) return endpoints;
  } catch {
    // The parser's message is dropped, because it would quote the file and so the token.
  }
  throw new UserError(`${file} is not as \`matchyard up\` wrote it; start the stack again`);
}

/** A flag wins over a variable. The token in a stack's folder is never sent to a server that was named another way. */
export async function findStack(options: GlobalOptions): Promise<Stack> {
  const serverFromVariable = options.data === undefined ? process.env.MATCHYARD_SERVER : undefined;
  const server = options.server ?? serverFromVariable;
  if (!server) {
    const endpoints = await readEndpoints(dataFolder(options));
    return { ...endpoints, token: options.token ?? endpoints.token };
  }
  const token = options.token ?? process.env.MATCHYARD_TOKEN;
  if (!token) throw new UserError("--server needs the api's token: set MATCHYARD_TOKEN or give --token");
  const url = URL.parse(server.includes("://") ? server : `http://${server}`);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new UserError("--server must look like http://HOST:PORT");
  }
  return { api: url.href, token: token.trim() };
}
