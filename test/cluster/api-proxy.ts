// A way to the real API server on which a test can put faults. It adds no credentials of its own.
import { once } from "node:events";
import { createServer } from "node:http";
import { request as httpsRequest } from "node:https";
import { onTestFinished } from "vitest";
import { kubectl } from "./release.ts";

export async function startApiProxy() {
  const { clusters } = JSON.parse(await kubectl("config", "view", "--minify", "--flatten", "-o", "json"));
  const { server: upstream, "certificate-authority-data": authority } = clusters[0].cluster;
  const open = new Set();
  const proxy = {
    url: "",
    /** Each with `query`, `isWatch`, `atMs` and, once the API server has answered, `status`. */
    requests: [],
    /** It may change the request's `query`, or return `{ status, headers }` to answer in the API server's place. */
    meddle: (_request) => undefined,
    /** Breaks the connections that are open. */
    cut() {
      for (const { response } of open) response.destroy();
    },
    /** Leaves them open, and never sends another byte on them. */
    silence() {
      for (const exchange of open) exchange.isSilent = true;
    },
  };
  const server = createServer((incoming, response) => {
    const url = new URL(incoming.url, upstream);
    const request = { query: url.searchParams, isWatch: url.searchParams.has("watch"), atMs: Date.now() };
    proxy.requests.push(request);
    const fault = proxy.meddle(request);
    if (fault) return void response.writeHead(fault.status, fault.headers).end("a fault of the test's making");
    const exchange = { response, isSilent: false };
    const headers = { authorization: incoming.headers.authorization ?? "" };
    const outgoing = httpsRequest(url, { ca: Buffer.from(authority, "base64"), headers, agent: false }, (answer) => {
      request.status = answer.statusCode;
      response.writeHead(answer.statusCode).flushHeaders();
      answer.on("data", (chunk) => exchange.isSilent || response.write(chunk));
      answer.on("end", () => exchange.isSilent || response.end());
      answer.on("error", () => exchange.isSilent || response.destroy());
    });
    outgoing.on("error", () => exchange.isSilent || response.destroy()).end();
    open.add(exchange);
    response.on("close", () => {
      open.delete(exchange);
      outgoing.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  return proxy;
}
