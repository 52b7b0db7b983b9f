import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import type { Endpoint } from "../../../shared/agones/autoscaler-spec.ts";
import { Failure } from "./failure.ts";
import { urlOf } from "./wire.ts";

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const REDIRECTS_WITH_BODY = [307, 308];

export interface Exchange {
  /** JSON to POST. Without it, the request is a GET. */
  body?: string;
  maxBytes: number;
  seconds: number;
  signal: AbortSignal;
}

async function send(url: URL, body: string | undefined, ca: Buffer | undefined, signal: AbortSignal) {
  const post = body !== undefined && { method: "POST", headers: { "content-type": "application/json" } };
  // A connection of its own: syncs are far apart, and no entry may inherit another's trust.
  // As in Go, a bundle may hold an intermediate or the server's own certificate, without the root.
  const trust = ca && { ca, allowPartialTrustChain: true };
  const request = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, {
    agent: false,
    ...trust,
    signal,
    ...post,
  });
  const [response] = await once(request.on("error", () => {}).end(body), "response", { signal });
  return response as IncomingMessage;
}

async function read(response: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new Failure(`the reply is larger than ${maxBytes / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function follow(endpoint: Endpoint, { body, maxBytes, signal }: Exchange): Promise<Buffer> {
  const ca = endpoint.caBundle ? Buffer.from(endpoint.caBundle, "base64") : undefined;
  let url = new URL(urlOf(endpoint));
  let sent = body;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await send(url, sent, ca, signal);
    const { statusCode = 0, headers } = response;
    if (statusCode === 200) return read(response, maxBytes);
    response.destroy();
    if (!REDIRECTS.includes(statusCode) || !headers.location)
      throw new Failure(`bad status code ${statusCode} from the server`);
    url = new URL(headers.location, url);
    if (!REDIRECTS_WITH_BODY.includes(statusCode)) sent = undefined;
  }
  throw new Failure(`the server redirected more than ${MAX_REDIRECTS} times`);
}

/** The body of a reply with status 200. Anything else is a Failure. */
export async function exchange(endpoint: Endpoint, options: Exchange): Promise<Buffer> {
  const ending = new AbortController();
  const end = () => ending.abort();
  const timer = setTimeout(end, options.seconds * 1000);
  options.signal.addEventListener("abort", end);
  try {
    options.signal.throwIfAborted();
    return await follow(endpoint, { ...options, signal: ending.signal });
  } catch (error) {
    if (error instanceof Failure) throw error;
    if (ending.signal.aborted) throw new Failure(`the server did not answer within ${options.seconds} s`);
    throw new Failure(`the request failed (${(error as NodeJS.ErrnoException).code ?? "no code"})`);
  } finally {
    clearTimeout(timer);
    options.signal.removeEventListener("abort", end);
  }
}
