import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { MAX_DOCUMENT_BYTES } from "../../../shared/support/documents.ts";
import { download } from "./download.ts";

async function serve(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

test("a URL's credentials go to its own server alone, and are never shown", async () => {
  const sent = [];
  const other = await serve(({ headers }, response) => {
    sent.push(headers.authorization);
    response.end("kind: Fleet");
  });
  const host = await serve(({ headers, url }, response) => {
    sent.push(headers.authorization, url);
    response.writeHead(302, { location: `http://${other}/b` }).end();
  });
  const { fileName, bytes } = await download(`http://me:p%40ss@${host}/a.yaml?token=secret`);
  expect([fileName, String(bytes)]).toEqual([`http://${host}/a.yaml`, "kind: Fleet"]);
  expect(sent).toEqual([`Basic ${btoa("me:p@ss")}`, "/a.yaml?token=secret", undefined]);
});

test.each([
  ["the server answered with HTTP 404", (response) => response.writeHead(404).end()],
  ["it redirects more than 10 times", (response) => response.writeHead(302, { location: "/a" }).end()],
  ["it is a web page; give the address of the raw file", (response) => response.end("\n<!DOCTYPE html>")],
  [
    `it is larger than the limit of ${MAX_DOCUMENT_BYTES} bytes`,
    (response) => response.write(Buffer.alloc(MAX_DOCUMENT_BYTES + 1)),
  ],
  ["it took longer than 0.05 s", (response) => response.write("a"), 50],
])("a download fails because %s", async (cause, answer, timeoutMs = undefined) => {
  const host = await serve((_request, response) => answer(response));
  const error = await download(`http://me:secret@${host}/a?secret`, timeoutMs).catch((thrown) => thrown);
  expect(error.message).toBe(`cannot read http://${host}/a: ${cause}`);
});
