import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { Agent, request as httpsRequest } from "node:https";
import { text } from "node:stream/consumers";
import type { Settings } from "../settings/settings.ts";
import { messageOf, UserError } from "../support/errors.ts";
import { http } from "../support/http.ts";
import { isRecord, parseJson, stringifyJson } from "../support/json.ts";
import { requestCounters } from "../support/process-counters.ts";
import { type Connection, credentialsFrom } from "./credentials.ts";

const REQUEST_TIMEOUT_MS = 15_000;
/** Tokens and certificates rotate on disk, and reading them for every request would be wasteful. */
const CREDENTIALS_TTL_MS = 30_000;
/** An idle connection may have died in silence, and each dead one would cost a request its whole deadline. */
const POOLING = { keepAlive: true, timeout: 20_000 };

/** A request that failed. `status` is 0 if no response came, in which case a write may still have happened. */
export class KubeError extends UserError {
  readonly status: number;
  /** The `reason` of the API server's Status object, such as `AlreadyExists` or `Conflict`. */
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
  /** Covers the whole request, including reading the response's body. */
  timeoutMs?: number;
}

const LONG_NUMBER = /[:[,]\s*-?\d{16}/;

/** Uses the slower, exact parser only if the text has a number that the built-in one might round. */
export const parseObject = (json: string): unknown => (LONG_NUMBER.test(json) ? parseJson(json) : JSON.parse(json));

async function errorFrom(response: IncomingMessage): Promise<KubeError> {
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

/** Exchanges raw JSON with the API server. The library's typed models would drop the fields that they do not know. */
export class KubeClient {
  readonly #loadConnection: () => Promise<Connection>;
  readonly #agents = { "https:": new Agent(POOLING), "http:": new http.Agent(POOLING) };
  #connection: Promise<Connection> | undefined;
  #connectionExpiresMs = 0;

  constructor(settings: Pick<Settings, "kube.config">) {
    this.#loadConnection = credentialsFrom(settings["kube.config"]);
  }

  close(): void {
    for (const agent of Object.values(this.#agents)) agent.destroy();
  }

  async request<Result>(path: string, request: KubeRequest = {}): Promise<Result> {
    const response = await this.open(path, request);
    const body = await text(response).catch(throwNoResponse);
    return parseObject(body) as Result;
  }

  /** A live read. Resolves with undefined only if the API server says that this very object does not exist. */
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
      // The token may have been rotated, so load it again and retry once.
      this.#connectionExpiresMs = 0;
      return this.#send(path, request);
    }
  }

  #currentConnection(): Promise<Connection> {
    if (!this.#connection || performance.now() >= this.#connectionExpiresMs) {
      this.#connection = this.#loadConnection();
      this.#connectionExpiresMs = performance.now() + CREDENTIALS_TTL_MS;
    }
    return this.#connection.catch((error: unknown) => {
      this.#connectionExpiresMs = 0;
      return throwNoResponse(error);
    });
  }

  async #send(path: string, { method = "GET", query = {}, body, signal, timeoutMs = REQUEST_TIMEOUT_MS }: KubeRequest) {
    const { server, options } = await this.#currentConnection();
    const url = new URL(server.replace(/\/$/, "") + path);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, value);
    }
    const payload = body === undefined ? undefined : Buffer.from(stringifyJson(body));
    const contentType = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const headers = {
      ...options.headers,
      accept: "application/json",
      "user-agent": "matchyard",
      ...(payload && { "content-type": contentType, "content-length": payload.length }),
    };
    const isPlainHttp = url.protocol === "http:";
    const send = isPlainHttp ? http.request : httpsRequest;
    const agent = this.#agents[isPlainHttp ? "http:" : "https:"];
    const outgoing = send(url, { agent, ...options, method, headers, signal });
    const deadline = setTimeout(() => outgoing.destroy(new Error(`nothing within ${timeoutMs} ms`)), timeoutMs);
    // A fault after the headers also ends the response, and is reported from there.
    outgoing.on("error", () => {});
    outgoing.on("close", () => clearTimeout(deadline));
    const sentMs = performance.now();
    const [response] = (await once(outgoing.end(payload), "response").catch((error: unknown) => {
      countRequest(method, path, 0, sentMs);
      return throwNoResponse(error);
    })) as [IncomingMessage];
    const status = response.statusCode ?? 0;
    countRequest(method, path, status, sentMs);
    if (status >= 300) throw await errorFrom(response).catch(throwNoResponse);
    return response;
  }
}

/** Captures the resource's plural, such as `pods` in `/api/v1/namespaces/default/pods/a`. */
const RESOURCE_IN_PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+)?\/([^/?]+)/;

function countRequest(method: string, path: string, status: number, sentMs: number): void {
  const resource = RESOURCE_IN_PATH.exec(path)?.[1] ?? "other";
  const counters = requestCounters.of(`${method} ${resource} ${status}`);
  counters.count += 1;
  counters.tookMs += performance.now() - sentMs;
}

function throwNoResponse(error: unknown): never {
  throw new KubeError(0, `the Kubernetes API did not answer: ${messageOf(error)}`);
}
