// Snapshot lines, gzipped. The work is cut into pieces by zlib's own thread, so the event loop keeps turning.
import { pipeline, Readable } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";
import type { State } from "../domain/state.ts";
import { LogDamagedError } from "./errors.ts";
import { SnapshotLoader, snapshotLines } from "./snapshot-lines.ts";

const PIECE_BYTES = 128 * 1024;

function* pieces(lines: Iterable<object>): Generator<string> {
  let piece = "";
  for (const line of lines) {
    piece += `${JSON.stringify(line)}\n`;
    if (piece.length < PIECE_BYTES) continue;
    yield piece;
    piece = "";
  }
  yield piece;
}

/** A failure reaches whoever reads the pipeline's last stream. */
const leaveToReader = () => {};

/** Of the state as it is at the call. */
export const packState = (state: State): Readable =>
  pipeline(Readable.from(pieces(snapshotLines(state))), createGzip({ chunkSize: PIECE_BYTES }), leaveToReader);

export async function unpackState(chunks: Uint8Array[]): Promise<State> {
  const text = pipeline(Readable.from(chunks), createGunzip({ chunkSize: PIECE_BYTES }), leaveToReader);
  let loader: SnapshotLoader | undefined;
  let partial = "";
  for await (const piece of text.setEncoding("utf8") as AsyncIterable<string>) {
    const lines = piece.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) {
      if (loader) loader.add(JSON.parse(line));
      else loader = new SnapshotLoader(JSON.parse(line));
    }
  }
  if (!loader) throw new LogDamagedError("the snapshot is empty");
  return loader.finish();
}
