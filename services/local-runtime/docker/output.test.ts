import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { temporaryFolder } from "../../../test/support/folders.ts";
import { completeFile, withoutHeaders } from "./output.ts";

const frame = (kind, text) => Buffer.from([kind, 0, 0, 0, 0, 0, 0, Buffer.byteLength(text), ...Buffer.from(text)]);

test("wherever a copy is cut off, the next one completes the file", async () => {
  const stream = Buffer.concat([frame(1, "één\n"), frame(2, "two\n"), frame(3, "the engine's"), frame(1, "two\n")]);
  const folder = temporaryFolder();
  for (let cut = 0; cut <= stream.length; cut++) {
    const path = join(folder, String(cut));
    const copy = (...chunks) => completeFile(path, withoutHeaders(Readable.from(chunks)), new AbortController().signal);
    await copy(stream.subarray(0, cut));
    await copy(stream.subarray(0, cut), stream.subarray(cut));
    expect(readFileSync(path, "utf8")).toBe("één\ntwo\ntwo\n");
  }
});
