import { expect, test } from "vitest";
import { withProgress } from "./recordings.ts";

test.each([
  [true, "\r\x1b[KReading position 3 of 4 (50%)"],
  [false, undefined],
])("progress when the output is a terminal: %s", async (isTTY, first) => {
  const written = [];
  const read = [];
  const recording = { base: { position: 2 }, position: 4, records: [{ position: 3 }, { position: 4 }] };
  for await (const record of withProgress(recording, { isTTY, write: (text) => written.push(text) }).records) {
    read.push(record);
  }
  expect(read).toEqual(recording.records);
  expect([written[0], written.at(-1)]).toEqual([first, first && "\r\x1b[K"]);
});
