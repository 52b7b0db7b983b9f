import { once } from "node:events";
import { request } from "node:https";
import { text } from "node:stream/consumers";

/** One request on a connection of its own, so that each makes a handshake. With a body, it is a POST. */
export async function callHttps(url, { body = undefined, ...options }) {
  const outgoing = request(url, { agent: false, method: body === undefined ? "GET" : "POST", ...options });
  const [response] = await once(outgoing.on("error", () => {}).end(body), "response");
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

/** The HTTP status, or "refused" if TLS ended the connection. */
export const statusOf = (call) =>
  call.then(
    ({ status }) => status,
    (error) => (/ECONNRESET|EPIPE|ERR_SSL/.test(error.code) ? "refused" : error.code),
  );
