// Calls a webhook, or downloads a Wasm module, within limits of time and size.
import { once } from "node:events";
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { urlToHttpOptions } from "node:url";
import type { ResponseDetails } from "follow-redirects";
import type { Endpoint } from "../../../shared/agones/autoscaler-spec.ts";
import { PolicyError, urlOf } from "./protocol.ts";

const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];

interface FetchOptions {
  /** JSON to POST. Without it, the request is a GET. */
  body?: string;
  maxBytes: number;
  timeoutSeconds: number;
  signal: AbortSignal;
}

const badStatus = (status: number | undefined) => new PolicyError(`bad status code ${status} from the server`);

/** The library would follow any 3xx status that has a location. Go, and so Agones, follows only these. */
function checkRedirect(_options: unknown, { statusCode = 0 }: ResponseDetails & { statusCode?: number }): void {
  if (!REDIRECT_STATUSES.includes(statusCode)) throw badStatus(statusCode);
}

function headersFor(url: URL, body: string | undefined): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  if (body !== undefined) {
    headers["content-type"] = "application/json";
    // Without a length the body would be sent in chunks, which simple servers cannot read.
    headers["content-length"] = Buffer.byteLength(body);
  }
  // The library ignores a user and password in the URL. As a header, they are dropped on a redirect to another site.
  const { auth } = urlToHttpOptions(url);
  if (auth) headers.authorization = `Basic ${Buffer.from(auth).toString("base64")}`;
  return headers;
}

async function send(endpoint: Endpoint, body: string | undefined, signal: AbortSignal): Promise<IncomingMessage> {
  // It is loaded here so that only those who use a webhook or a module pay for it.
  const { http, https } = (await import("follow-redirects")).default;
  const url = new URL(urlOf(endpoint));
  const client = url.protocol === "https:" ? https : http;
  // As in Go, a bundle may hold an intermediate or the server's own certificate, without the root.
  const trust = endpoint.caBundle && { ca: Buffer.from(endpoint.caBundle, "base64"), allowPartialTrustChain: true };
  const request = client.request(url, {
    method: body === undefined ? "GET" : "POST",
    headers: headersFor(url, body),
    // Each request gets its own connection. Syncs are far apart, and no policy may inherit another's trust.
    agent: false,
    ...trust,
    maxRedirects: MAX_REDIRECTS,
    beforeRedirect: checkRedirect,
    signal,
  });
  // An error that comes after the response is reported by reading the body, and must not go unhandled here.
  request.on("error", () => {});
  request.end(body);
  const [response] = await once(request, "response", { signal });
  return response;
}

async function readBody(response: IncomingMessage, maxBytes: number): Promise<Buffer> {
  if (response.statusCode !== 200) {
    response.destroy();
    throw badStatus(response.statusCode);
  }
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new PolicyError(`the reply is larger than ${maxBytes / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Only an error's code is used, because its message may hold a part of the URL. */
function toPolicyError({ code, cause }: NodeJS.ErrnoException): PolicyError {
  if (cause instanceof PolicyError) return cause;
  if (code === "ERR_FR_TOO_MANY_REDIRECTS") {
    return new PolicyError(`the server redirected more than ${MAX_REDIRECTS} times`);
  }
  return new PolicyError(`the request failed (${code ?? "no code"})`);
}

/** Returns the body of a reply with status 200. For anything else, it throws a `PolicyError`. */
export async function fetchBody(endpoint: Endpoint, options: FetchOptions): Promise<Buffer> {
  const { body, maxBytes, timeoutSeconds, signal } = options;
  const controller = new AbortController();
  const abort = () => controller.abort();
  const timer = setTimeout(abort, timeoutSeconds * 1000);
  signal.addEventListener("abort", abort);
  try {
    signal.throwIfAborted();
    const response = await send(endpoint, body, controller.signal);
    return await readBody(response, maxBytes);
  } catch (error) {
    if (error instanceof PolicyError) throw error;
    if (controller.signal.aborted) throw new PolicyError(`the server did not answer within ${timeoutSeconds} s`);
    throw toPolicyError(error as NodeJS.ErrnoException);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
}
