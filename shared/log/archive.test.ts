import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { temporaryFolder } from "../../test/support/folders.ts";
import { readyServer, World } from "../../test/support/world.ts";
import { State } from "../domain/state.ts";
import { archiveLines } from "./archive.ts";
import { fileLines, writeLines } from "./archive-file.ts";
import { readArchive } from "./archive-reader.ts";
import { foldRecord } from "./fold.ts";

/** A base at position 1, and records 2 to 4. */
async function written() {
  const world = new World();
  for (const name of "abcd") world.given(readyServer(name, { annotations: { note: "é\u2028🎮" } }));
  const base = new State("world");
  foldRecord(base, world.records[0]);
  const path = join(temporaryFolder("archive-"), "a.gz");
  const archive = { base, position: 4, endMs: world.now, redacted: false, records: world.records.slice(1) };
  await writeLines(path, archiveLines(archive));
  const bytes = readFileSync(path);
  return { world, archive, path, bytes, text: gunzipSync(bytes).toString() };
}

async function folded(path, content) {
  writeFileSync(path, content);
  const { base, records } = await readArchive(fileLines(path), "a.gz");
  for await (const record of records) foldRecord(base, record);
  return [...base.entities()];
}

test("an archive is private, and gives the state back, also when gunzipped or saved on Windows", async () => {
  const { world, path, bytes, text } = await written();
  expect(statSync(path).mode & 0o777).toBe(0o600);
  for (const content of [bytes, text, `\ufeff${text.replaceAll("\n", "\r\n")}`]) {
    expect(await folded(path, content)).toEqual([...world.state.entities()]);
  }
});

test("every cut and every flipped byte is refused with a position", async () => {
  const { path, bytes } = await written();
  // The first ten bytes are gzip's header, whose time and system fields mean nothing.
  for (let at = bytes.length - 1; at >= 10; at -= at > bytes.length - 12 ? 1 : 23) {
    await expect(folded(path, bytes.subarray(0, at))).rejects.toThrow(/is truncated .*position/);
    const flipped = Buffer.from(bytes);
    flipped[at] ^= 0xff;
    await expect(folded(path, flipped)).rejects.toThrow(/position|not an archive/);
  }
});

test.each([
  [() => "", "a.gz is empty"],
  [() => "kind: Fleet\n", "is not an archive"],
  [(text) => text.replace(/"format":2,"needs":"[^"]+"/, '"format":3,"needs":"0.9.0"'), /in format 3, newer.*0\.9\.0/],
  [(text) => text.replace("uid-a", "uid-x"), "damaged in its base snapshot, at position 1"],
  [(text) => text.replace("uid-c", "uid-x"), "damaged at position 3 of 4"],
  [(text) => text.replace(/^\{"position":3.*?\}\n/ms, ""), "damaged at position 3 of 4"],
  [(text) => text.slice(0, text.indexOf("uid-c")), "truncated at position 3 of 4"],
  [(text) => text.slice(0, text.indexOf('{"end"')), "truncated at its end, position 4"],
  [(text) => text + text, "something follows the trailer"],
])("fault %# is named", async (alter, message) => {
  const { path, text } = await written();
  await expect(folded(path, alter(text))).rejects.toThrow(message);
});

test("a failed export leaves the earlier file, and nothing else", async () => {
  const { archive, path, bytes } = await written();
  async function* records() {
    yield archive.records[0];
    throw new Error("the log went away");
  }
  await expect(writeLines(path, archiveLines({ ...archive, records: records() }))).rejects.toThrow("went away");
  await expect(writeLines(join(dirname(path), "no/a.gz"), archiveLines(archive))).rejects.toThrow("no such file");
  await expect(writeLines(dirname(path), archiveLines(archive))).rejects.toThrow("not a regular file");
  expect(readFileSync(path)).toEqual(bytes);
  expect(readdirSync(dirname(path))).toEqual(["a.gz"]);
});
