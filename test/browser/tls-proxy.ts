import { once } from "node:events";
import { request } from "node:http";
import { createServer } from "node:https";
import { authority } from "../support/certificates.ts";

const PREFIX = "/matchyard";

/**
 * An ingress: it ends TLS, and serves the api under a prefix. While `proxy.fault` is set, it is given each question of
 * the console first, and returns true if it has dealt with it.
 */
export async function startTlsProxy(api, onFinished) {
  const proxy = { fault: undefined };
  const server = createServer(await (await authority()).issue(), (incoming, response) => {
    if (!incoming.url.startsWith(PREFIX)) return response.writeHead(404).end();
    const path = incoming.url.slice(PREFIX.length) || "/";
    const topic = /^\/v1\/console\/([\w-]+)/.exec(path)?.[1];
    if (topic && proxy.fault?.(topic, response)) return;
    const outgoing = request(api + path, { method: incoming.method, headers: incoming.headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(outgoing.on("error", () => response.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onFinished(() => server.close().closeAllConnections());
  return Object.assign(proxy, { url: `https://127.0.0.1:${server.address().port}${PREFIX}` });
}
