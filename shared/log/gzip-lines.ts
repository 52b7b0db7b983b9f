// Gzipped JSON Lines, as snapshots and the match index store them. zlib handles one chunk at a time on a thread of its
// own, so the event loop keeps turning.
import { pipeline, Readable } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";

/** `pipeline` needs a callback, but a failure also reaches whoever reads its last stream. */
const ignoreResult = () => {};

function* textChunks(lines: Iterable<object>, chunkSize: number): Generator<string> {
  let chunk = "";
  for (const line of lines) {
    chunk += `${JSON.stringify(line)}\n`;
    if (chunk.length < chunkSize) continue;
    yield chunk;
    chunk = "";
  }
  yield chunk;
}

export const gzipLines = (lines: Iterable<object>, chunkSize: number) =>
  pipeline(Readable.from(textChunks(lines, chunkSize)), createGzip({ chunkSize }), ignoreResult);

export const gunzipChunks = (gzipped: Iterable<Uint8Array> | AsyncIterable<Uint8Array>, chunkSize: number) =>
  pipeline(Readable.from(gzipped), createGunzip({ chunkSize }), ignoreResult);
