// Fetches a manifest that `-f` names by its URL.
import { MAX_DOCUMENT_BYTES } from "../../../shared/support/documents.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";
import type { UserFile } from "./files.ts";

const TIMEOUT_MS = 30_000;
const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];

/** The user name and password of the URL go to its own server, and to no other that it redirects to. */
function credentialsFor(target: URL, { origin, username, password }: URL): Record<string, string> {
  if (target.origin !== origin || !(username || password)) return {};
  const pair = decodeURIComponent(`${username}:${password}`);
  return { authorization: `Basic ${Buffer.from(pair).toString("base64")}` };
}

async function followRedirects(first: URL, signal: AbortSignal): Promise<Response> {
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const headers = credentialsFor(url, first);
    const response = await fetch(url.origin + url.pathname + url.search, { headers, signal, redirect: "manual" });
    if (!REDIRECTS.includes(response.status)) return response;
    await response.body?.cancel();
    const next = URL.parse(response.headers.get("location") ?? "", url.href);
    // A manifest can run a program, so one that was asked for over TLS must arrive over TLS.
    if (!next || (next.protocol !== "https:" && next.protocol !== url.protocol)) {
      throw new Error("it redirects to an address that is not https");
    }
    url = next;
  }
  throw new Error(`it redirects more than ${MAX_REDIRECTS} times`);
}

async function readBody({ ok, status, body }: Response): Promise<Buffer> {
  if (!ok) throw new Error(`the server answered with HTTP ${status}`);
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > MAX_DOCUMENT_BYTES) throw new Error(`it is larger than the limit of ${MAX_DOCUMENT_BYTES} bytes`);
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  if (/^\s*<(!doctype html|html)/i.test(bytes.toString("utf8", 0, 256))) {
    throw new Error("it is a web page; give the address of the raw file");
  }
  return bytes;
}

export async function download(address: string, timeoutMs = TIMEOUT_MS): Promise<UserFile> {
  const url = URL.parse(address);
  if (!url) throw new UserError("the URL after -f is not valid");
  // The name leaves out the parts in which a URL carries credentials.
  const fileName = url.origin + url.pathname;
  const done = new AbortController();
  const timer = setTimeout(() => done.abort(new Error(`it took longer than ${timeoutMs / 1000} s`)), timeoutMs);
  try {
    return { fileName, bytes: await readBody(await followRedirects(url, done.signal)) };
  } catch (error) {
    const cause = error instanceof Error && error.cause ? error.cause : error;
    throw new UserError(`cannot read ${fileName}: ${messageOf(cause) || (cause as NodeJS.ErrnoException).code}`);
  } finally {
    clearTimeout(timer);
    done.abort();
  }
}
