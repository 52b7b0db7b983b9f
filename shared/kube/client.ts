import { once } from "node:events";
import { Agent as HttpAgent, request as httpRequest, type IncomingMessage } from "node:http";
import { Agent, request as httpsRequest, type RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import { KubeConfig } from "@kubernetes/client-node";
import type { Settings } from "../settings/settings.ts";
import { messageOf, UserError } from "../support/errors.ts";
import { isRecord, parseJson, stringifyJson } from "../support/json.ts";
import { requestTally } from "../support/process-counters.ts";

const REQUEST_TIMEOUT_MS = 15_000;
/** Tokens and certificates rotate on disk, and reading them for every request would be wasteful. */
const CREDENTIALS_LAST_MS = 30_000;
/** An idle connection may have died in silence, and each dead one would cost a request its whole deadline. */
const POOLING = { keepAlive: true, timeout: 20_000 };

/** A refusal by the API server. `status` is 0 if no answer came, in which case a write may have happened. */
export class KubeError extends UserError {
  readonly status: number;
  /** The API server's word, such as `AlreadyExists` or `Conflict`. */
  readonly reason: string;
  readonly retryAfterMs: number;

  constructor(status: number, message: string, reason = "", retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.reason = reason;
    this.retryAfterMs = retryAfterMs;
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is KubeError =>
  error instanceof KubeError && statuses.includes(error.status);

export interface KubeRequest {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  query?: Record<string, string | undefined>;
  /** A PATCH is always a merge patch. */
  body?: unknown;
  signal?: AbortSignal;
  /** For the whole exchange, the body included. */
  timeoutMs?: number;
}

/** The slower, exact parser is needed only where a number may be too long for the built-in one. */
export const parseObject = (json: string): unknown =>
  /[:[,]\s*-?\d{16}/.test(json) ? parseJson(json) : JSON.parse(json);

function loadConfig(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    // Never the library's own search, which ends in whatever cluster the user last worked with.
    if (file) config.loadFromFile(file);
    else if (process.env.KUBECONFIG) config.loadFromDefault();
    else if (process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  } catch (error) {
    // Only the first line: a parser's excerpt of the file could hold a key.
    throw new UserError(`cannot read the kubeconfig: ${messageOf(error).split("\n")[0]}`);
  }
  if (!config.getCurrentCluster()) throw new UserError("set kube.config or KUBECONFIG, or run this service in a pod");
  return config;
}

async function refusalOf(response: IncomingMessage): Promise<KubeError> {
  const body = await text(response);
  let status: unknown;
  try {
    status = JSON.parse(body);
  } catch {
    // A proxy or an overloaded server answers in plain text.
  }
  const { message = body.trim().slice(0, 500), reason = "" } = isRecord(status) ? status : {};
  const retryAfterMs = Number(response.headers["retry-after"]) * 1000 || 0;
  return new KubeError(
    response.statusCode ?? 0,
    String(message) || `status ${response.statusCode}`,
    String(reason),
    retryAfterMs,
  );
}

/** Raw JSON to and from the API server. The library's typed models would drop the fields that they do not know. */
export class KubeClient {
  readonly #file: string;
  readonly #agents = { "https:": new Agent(POOLING), "http:": new HttpAgent(POOLING) };
  #access: Promise<{ server: string; options: RequestOptions }> | undefined;
  #accessUntilMs = 0;

  constructor(settings: Pick<Settings, "kube.config">) {
    this.#file = settings["kube.config"];
    loadConfig(this.#file);
  }

  close(): void {
    for (const agent of Object.values(this.#agents)) agent.destroy();
  }

  async request<Result>(path: string, request: KubeRequest = {}): Promise<Result> {
    const response = await this.open(path, request);
    return parseObject(await text(response).catch(unanswered)) as Result;
  }

  /** A live read. Resolves with nothing only if the API server says that this very object does not exist. */
  async find<Result>(path: string, signal?: AbortSignal): Promise<Result | undefined> {
    try {
      return await this.request<Result>(path, { signal });
    } catch (error) {
      // A path that is not served, as while the API server starts, is a 404 too, but one that names no object.
      const name = decodeURIComponent(path.slice(path.lastIndexOf("/") + 1));
      if (hasStatus(error, 404) && error.message.endsWith(`"${name}" not found`)) return undefined;
      throw error;
    }
  }

  /** Resolves with a successful response whose body is still to be read. */
  async open(path: string, request: KubeRequest): Promise<IncomingMessage> {
    try {
      return await this.#send(path, request);
    } catch (error) {
      if (!hasStatus(error, 401)) throw error;
      this.#accessUntilMs = 0;
      return this.#send(path, request);
    }
  }

  async #loadAccess() {
    const config = loadConfig(this.#file);
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options);
    const cluster = config.getCurrentCluster();
    // The library's agent opens a new connection each time, but only it can go through a proxy.
    if (!cluster?.proxyUrl) delete options.agent;
    return { server: cluster?.server ?? "", options };
  }

  async #send(path: string, { method = "GET", query = {}, body, signal, timeoutMs = REQUEST_TIMEOUT_MS }: KubeRequest) {
    if (!this.#access || performance.now() >= this.#accessUntilMs) {
      this.#access = this.#loadAccess();
      this.#accessUntilMs = performance.now() + CREDENTIALS_LAST_MS;
    }
    const { server, options } = await this.#access.catch((error: unknown) => {
      this.#accessUntilMs = 0;
      return unanswered(error);
    });
    const url = new URL(server.replace(/\/$/, "") + path);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, value);
    const payload = body === undefined ? undefined : Buffer.from(stringifyJson(body));
    const contentType = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const headers = {
      ...options.headers,
      accept: "application/json",
      "user-agent": "matchyard",
      ...(payload && { "content-type": contentType, "content-length": payload.length }),
    };
    const [send, agent] =
      url.protocol === "http:" ? [httpRequest, this.#agents["http:"]] : [httpsRequest, this.#agents["https:"]];
    const outgoing = send(url, { agent, ...options, method, headers, signal });
    const deadline = setTimeout(() => outgoing.destroy(new Error(`nothing within ${timeoutMs} ms`)), timeoutMs);
    // A fault after the headers also ends the response, and is reported from there.
    outgoing.on("error", () => {}).on("close", () => clearTimeout(deadline));
    const sentMs = performance.now();
    const [response] = (await once(outgoing.end(payload), "response").catch((error: unknown) => {
      count(method, path, 0, sentMs);
      return unanswered(error);
    })) as [IncomingMessage];
    count(method, path, response.statusCode ?? 0, sentMs);
    if ((response.statusCode ?? 0) >= 300) throw await refusalOf(response).catch(unanswered);
    return response;
  }
}

function count(method: string, path: string, status: number, sentMs: number): void {
  const [, resource = "other"] = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+)?\/([^/?]+)/.exec(path) ?? [];
  const tally = requestTally.of(`${method} ${resource} ${status}`);
  tally.count += 1;
  tally.tookMs += performance.now() - sentMs;
}

function unanswered(error: unknown): never {
  throw new KubeError(0, `the Kubernetes API did not answer: ${messageOf(error)}`);
}
