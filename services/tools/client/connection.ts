// Single requests to the api. This is the only file that sees the token.
import { MatchyardError } from "./errors.ts";
import { badResponse, networkFailure, RequestError, refusalOf } from "./failures.ts";

export type Query = Record<string, string | string[] | number | Date | undefined>;

export interface ApiRequest {
  path: string;
  query?: Query;
  headers?: Record<string, string>;
  /** With a body, the request is a POST. */
  body?: string;
  signal: AbortSignal | undefined;
  /** The longest wait for the response to begin, and then for each further part of it. */
  silenceMs: number;
  /** When the request is given up in any case, on the clock of `performance.now`. */
  deadlineMs?: number;
}

/** A connection that stayed open, but brought nothing. */
export class SilenceError extends RequestError {}

export const abortedError = (isUncertain = false) => new RequestError("Aborted", "the call was aborted", isUncertain);

function baseUrlOf(url: string): URL {
  const base = URL.parse(String(url).includes("://") ? url : `http://${url}`);
  // The URL is not quoted, since it may hold a password.
  if (!url || !base || !/^https?:$/.test(base.protocol) || base.username || base.password) {
    throw new MatchyardError("Invalid", "url must be the api's address, such as http://127.0.0.1:8470");
  }
  if (!base.pathname.endsWith("/")) base.pathname += "/";
  return base;
}

export class Connection {
  readonly #base: URL;
  readonly #token: string;

  constructor(url: string, token: string) {
    this.#base = baseUrlOf(url);
    this.#token = typeof token === "string" ? token.trim() : "";
    // `fetch` would quote a bad header in its error.
    if (!/^[ -~]+$/.test(this.#token)) {
      throw new MatchyardError("Invalid", "token must be one of the api's tokens: a single line of printable ASCII");
    }
  }

  /** The error that a body stands for. A proxy may echo the request's headers in it. */
  refusal(status: number, body: string): RequestError {
    const { reason, message, isUncertain } = refusalOf(status, body);
    return new RequestError(reason, message.replaceAll(this.#token, "(token)"), isUncertain);
  }

  /** The body of a successful response. */
  async text(request: ApiRequest): Promise<string> {
    let text = "";
    for await (const part of this.stream(request)) text += part;
    return text;
  }

  /** The body of a successful response, as it arrives. The time that the consumer takes does not count as silence. */
  async *stream(request: ApiRequest, contentType = "application/json"): AsyncGenerator<string> {
    const { headers, body, signal, silenceMs, deadlineMs = Infinity } = request;
    if (signal?.aborted) throw abortedError();
    const url = this.#urlOf(request);
    const connection = new AbortController();
    const abort = () => connection.abort(abortedError(true));
    const giveUp = () =>
      connection.abort(new SilenceError("Unavailable", `${url.origin} did not answer in time`, true));

    async function receive<Value>(arrival: Promise<Value>): Promise<Value> {
      const timer = setTimeout(giveUp, Math.max(0, Math.min(silenceMs, deadlineMs - performance.now())));
      try {
        return await arrival;
      } catch (error) {
        throw connection.signal.reason ?? networkFailure(error, url.origin);
      } finally {
        clearTimeout(timer);
      }
    }

    signal?.addEventListener("abort", abort);
    try {
      const response = await receive(
        fetch(url, {
          method: body === undefined ? "GET" : "POST",
          headers: { ...headers, accept: contentType, authorization: `Bearer ${this.#token}` },
          body,
          redirect: "manual",
          signal: connection.signal,
        }),
      );
      if (response.status !== 200) throw this.refusal(response.status, await receive(response.text()));
      if (!response.body || !response.headers.get("content-type")?.startsWith(contentType)) {
        throw badResponse(contentType);
      }
      const reader = response.body.getReader();
      const decoder = new TextDecoder();
      for (;;) {
        const { done, value } = await receive(reader.read());
        if (done) return;
        yield decoder.decode(value, { stream: true });
      }
    } finally {
      signal?.removeEventListener("abort", abort);
      connection.abort();
    }
  }

  #urlOf({ path, query = {} }: ApiRequest): URL {
    const url = new URL(path, this.#base);
    for (const [name, value] of Object.entries(query)) {
      if (value === undefined) continue;
      url.searchParams.set(name, value instanceof Date ? (value.toJSON() ?? String(value)) : String(value));
    }
    return url;
  }
}
