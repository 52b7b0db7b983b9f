import { open } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MAX_CHUNK_BYTES } from "../../shared/service/output-protocol.ts";
import { temporaryFolder } from "../../test/support/folders.ts";
import { readGrowing, startOfLastLines } from "./output-file.ts";

async function fileWith(text) {
  const file = await open(join(temporaryFolder(), "game.log"), "a+");
  onTestFinished(() => file.close());
  await file.write(text);
  return file;
}

test.each([
  ["a\nb\nc\n", 2, 2],
  ["a\nb\nc", 2, 2],
  ["a\n\n", 1, 2],
  ["a\nb\n", 0, 4],
  ["a\nb\n", 9, 0],
  ["", 1, 0],
  [`a\n${"x".repeat(MAX_CHUNK_BYTES)}\nb\n`, 2, 2],
])("the last lines of file %#", async (text, lines, start) => {
  expect(await startOfLastLines(await fileWith(text), text.length, lines)).toBe(start);
});

test("a file is followed in bounded chunks, also after it was emptied", async () => {
  const file = await fileWith("x".repeat(MAX_CHUNK_BYTES + 3));
  const steps = [() => file.write("more"), () => file.truncate().then(() => file.write("again"))];
  const waitForMore = async () => Boolean(await steps.shift()?.());
  const lengths = [];
  for await (const chunk of readGrowing(file, 1, MAX_CHUNK_BYTES + 3, waitForMore)) lengths.push(chunk.length);
  expect(lengths).toEqual([MAX_CHUNK_BYTES, 2, 4, 5]);
});
