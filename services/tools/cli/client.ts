// The command line's HTTP client. It does not use `fetch`, because loading that takes more CPU than the rest of a command.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { text as consumeText } from "node:stream/consumers";
import { messageOf, UserError } from "../../../shared/support/errors.ts";
import { http } from "../../../shared/support/http.ts";
import { parseJson } from "../../../shared/support/json.ts";
import type { Stack } from "./endpoints.ts";

/** This is longer than the api waits for a commit, so that the api's own error comes first. */
const RESPONSE_TIMEOUT_MS = 30_000;

/** The server answered with an error. */
export class ApiError extends UserError {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** No response came, or it broke off. */
export class ConnectionError extends UserError {}

export const isNotFound = (error: unknown): error is ApiError => error instanceof ApiError && error.status === 404;

const TRANSIENT_STATUSES = [429, 502, 503, 504];

/** Whether a command that follows the stack should wait and try again. */
export function isTransient(error: unknown): error is UserError {
  if (error instanceof ApiError) return TRANSIENT_STATUSES.includes(error.status);
  // Any failure to reach the api counts, since a stack that is restarting has no endpoints file for a while.
  return error instanceof UserError;
}

export interface RequestOptions {
  method?: "GET" | "POST" | "PUT" | "DELETE";
  query?: Record<string, string | number | boolean | undefined>;
  /** Text is sent as JSON, and bytes as YAML. */
  body?: string | Uint8Array;
  headers?: Record<string, string>;
  /** How much longer than usual the response may take. */
  extraTimeoutMs?: number;
  /** How long it may take in all, for a caller who will ask again. */
  timeoutMs?: number;
  /** Ends the request, and its response too. */
  signal?: AbortSignal;
}

/** A response whose body has not been read yet. */
export interface HttpResponse {
  origin: string;
  status: number;
  ok: boolean;
  message: IncomingMessage;
}

function connectionError(url: URL, method: string, error: unknown): ConnectionError {
  const cause = error instanceof Error && error.cause ? error.cause : error;
  const { code, syscall } = cause as NodeJS.ErrnoException;
  if (code === "ECONNREFUSED") {
    return new ConnectionError(`nothing answers at ${url.origin}; is the stack running? \`matchyard up\` starts one`);
  }
  const mayHaveChanged = method !== "GET" && syscall !== "connect" && syscall !== "getaddrinfo";
  const warning = mayHaveChanged ? "; the request may or may not have taken effect" : "";
  return new ConnectionError(`no answer from ${url.origin}: ${messageOf(cause)}${warning}`);
}

export const brokenResponseError = (error: unknown): ConnectionError =>
  new ConnectionError(`the answer broke off: ${messageOf(error)}`);

function urlOf(base: string, path: string, { query = {} }: RequestOptions): URL {
  const url = URL.parse(`${base.replace(/\/+$/, "")}${path}`);
  if (!url) throw new UserError(`${base} is not a URL`);
  for (const [key, value] of Object.entries(query)) {
    if (value !== undefined) url.searchParams.set(key, String(value));
  }
  return url;
}

function headersOf(options: RequestOptions, token: string | undefined): Record<string, string> {
  const headers = { ...options.headers };
  if (token !== undefined) {
    if (!/^[\x20-\x7e]+$/.test(token)) throw new UserError("the token must be printable ASCII");
    headers.authorization = `Bearer ${token}`;
  }
  if (options.body !== undefined) {
    headers["content-type"] = typeof options.body === "string" ? "application/json" : "application/yaml";
  }
  return headers;
}

/** Resolves once the headers have come, whatever the status. */
export async function send(base: string, path: string, options: RequestOptions, token?: string): Promise<HttpResponse> {
  const { method = "GET", body, extraTimeoutMs = 0, timeoutMs = RESPONSE_TIMEOUT_MS + extraTimeoutMs } = options;
  const url = urlOf(base, path, options);
  const headers = headersOf(options, token);
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(new Error(`waited ${timeoutMs / 1000} s`)), timeoutMs);
  try {
    const startRequest = url.protocol === "https:" ? httpsRequest : http.request;
    const signal = options.signal ? AbortSignal.any([options.signal, timeout.signal]) : timeout.signal;
    const outgoing = startRequest(url, { method, headers, signal });
    // An error after the headers also ends the response, and is reported to whoever reads that.
    outgoing.on("error", () => {});
    outgoing.end(body);
    const [message] = (await once(outgoing, "response")) as [IncomingMessage];
    const status = message.statusCode ?? 0;
    return { origin: url.origin, status, ok: status >= 200 && status < 300, message };
  } catch (error) {
    throw connectionError(url, method, error);
  } finally {
    clearTimeout(timer);
  }
}

export async function readText({ message }: HttpResponse): Promise<string> {
  try {
    return await consumeText(message);
  } catch (error) {
    throw brokenResponseError(error);
  }
}

export async function readError(response: HttpResponse): Promise<ApiError> {
  const { origin, status } = response;
  const text = await readText(response);
  try {
    const { message } = JSON.parse(text);
    if (typeof message === "string") return new ApiError(status, message);
  } catch {
    // The response is not the api's. It comes from a proxy, or from another program on that port.
  }
  return new ApiError(status, `${origin} answered with HTTP ${status}`);
}

/** Calls the api, and throws if it answers with an error. `path` is what follows `/v1/`. */
export async function request(stack: Stack, path: string, options: RequestOptions = {}): Promise<HttpResponse> {
  const response = await send(stack.api, `/v1/${path}`, options, stack.token);
  if (!response.ok) throw await readError(response);
  return response;
}

/** The value's shape is not checked. An integer beyond 2^53 comes as a bigint. */
export async function requestJson<Value>(stack: Stack, path: string, options: RequestOptions = {}): Promise<Value> {
  const text = await readText(await request(stack, path, options));
  try {
    return parseJson(text) as Value;
  } catch (error) {
    throw new UserError(`${stack.api} did not answer as Matchyard's api does: ${messageOf(error)}`);
  }
}
