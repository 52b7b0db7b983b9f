// Not `fetch`: loading it takes more CPU than all the rest of a command.
import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { text as readText } from "node:stream/consumers";
import { messageOf, UserError } from "../../../shared/support/errors.ts";
import { parseJson } from "../../../shared/support/json.ts";
import type { Stack } from "./endpoints.ts";

/** Above the time that the api gives a commit, so that its own answer comes first. */
const ANSWER_WITHIN_MS = 30_000;

export class ApiError extends UserError {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** No answer came, or it broke off. */
export class ConnectionError extends UserError {}

export interface Call {
  method?: "GET" | "POST" | "PUT" | "DELETE";
  query?: Record<string, string | number | boolean | undefined>;
  body?: string | Uint8Array;
  headers?: Record<string, string>;
  /** How much longer than usual the answer may take. */
  extraMs?: number;
}

/** An answer whose body is still to be read. */
export interface Answer {
  origin: string;
  status: number;
  ok: boolean;
  response: IncomingMessage;
}

const causeOf = (error: unknown): unknown => (error instanceof Error && error.cause ? error.cause : error);

function connectionError(url: URL, method: string, error: unknown): ConnectionError {
  const cause = causeOf(error);
  const { code, syscall } = cause as NodeJS.ErrnoException;
  if (code === "ECONNREFUSED") {
    return new ConnectionError(`nothing answers at ${url.origin}; is the stack running? \`matchyard up\` starts one`);
  }
  const mayHaveArrived = method !== "GET" && syscall !== "connect" && syscall !== "getaddrinfo";
  const doubt = mayHaveArrived ? "; the request may or may not have taken effect" : "";
  return new ConnectionError(`no answer from ${url.origin}: ${messageOf(cause)}${doubt}`);
}

/** Resolves when the headers come, whatever the status. */
export async function send(base: string, path: string, call: Call, token?: string): Promise<Answer> {
  const { method = "GET", query = {}, body, extraMs = 0 } = call;
  const url = URL.parse(`${base.replace(/\/+$/, "")}${path}`);
  if (!url) throw new UserError(`${base} is not a URL`);
  if (token !== undefined && !/^[\x20-\x7e]+$/.test(token)) throw new UserError("the token must be printable ASCII");
  for (const [key, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(key, String(value));
  const headers = {
    ...call.headers,
    ...(token !== undefined && { authorization: `Bearer ${token}` }),
    ...(body !== undefined && { "content-type": typeof body === "string" ? "application/json" : "application/yaml" }),
  };
  const late = new AbortController();
  const withinMs = ANSWER_WITHIN_MS + extraMs;
  const timer = setTimeout(() => late.abort(new Error(`waited ${withinMs / 1000} s`)), withinMs);
  try {
    const options = { method, headers, signal: late.signal };
    const outgoing = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, options);
    // A fault after the headers also ends the response, and is reported from there.
    outgoing.on("error", () => {}).end(body);
    const [response] = (await once(outgoing, "response")) as [IncomingMessage];
    const status = response.statusCode ?? 0;
    return { origin: url.origin, status, ok: status >= 200 && status < 300, response };
  } catch (error) {
    throw connectionError(url, method, error);
  } finally {
    clearTimeout(timer);
  }
}

export const brokeOff = (error: unknown): ConnectionError =>
  new ConnectionError(`the answer broke off: ${messageOf(error)}`);

export const textOf = ({ response }: Answer): Promise<string> =>
  readText(response).catch((error: unknown) => {
    throw brokeOff(error);
  });

export async function refusalOf(answer: Answer): Promise<ApiError> {
  const { origin, status } = answer;
  const text = await textOf(answer);
  try {
    const { message } = JSON.parse(text);
    if (typeof message === "string") return new ApiError(status, message);
  } catch {
    // A proxy, or another program on that port.
  }
  return new ApiError(status, `${origin} answered with HTTP ${status}`);
}

export async function request(stack: Stack, path: string, call: Call = {}): Promise<Answer> {
  const answer = await send(stack.api, `/v1/${path}`, call, stack.token);
  if (!answer.ok) throw await refusalOf(answer);
  return answer;
}

/** Trusts the api for the shape. An integer beyond 2^53 comes as a bigint. */
export async function requestJson<Value>(stack: Stack, path: string, call: Call = {}): Promise<Value> {
  const text = await textOf(await request(stack, path, call));
  try {
    return parseJson(text) as Value;
  } catch (error) {
    throw new UserError(`${stack.api} did not answer as Matchyard's api does: ${messageOf(error)}`);
  }
}
