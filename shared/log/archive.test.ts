import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { fileLines, writeLines } from "../../services/tools/replay/archive-file.ts";
import { readArchive } from "../../services/tools/replay/archive-reader.ts";
import { temporaryFolder } from "../../test/support/folders.ts";
import { readyServer, World } from "../../test/support/world.ts";
import { State } from "../domain/state.ts";
import { archiveLines } from "./archive.ts";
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
  const spaced = `\n\n${text.replaceAll("\n", " \r\n\r\n")}${"\n".repeat(1_000)}`;
  for (const content of [bytes, text, text.trimEnd(), `\ufeff${text.replaceAll("\n", "\r\n")}`, spaced]) {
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

/** 2 GiB of `unit` in 2 MB. The end is broken, so a reader that came that far would name another fault. */
function bomb(start, unit) {
  const member = gzipSync(Buffer.alloc(2 ** 20, unit));
  return Buffer.concat([gzipSync(start), ...Array(2048).fill(member), member.subarray(0, 20)]);
}

test.each([
  ["blank lines", () => "", "\n", "over 64 KiB of blank lines"],
  ["white space", () => "", " \t", "over 64 KiB of blank lines or white space"],
  ["lines of white space after the header", (text) => text.split("\n")[0], "\n   \r", "over 64 KiB of blank lines"],
  ["blank lines after the trailer", (text) => text, "\r\n", "at its end, position 4: it holds over 64 KiB"],
  ["one line", () => "", "x", "is not an archive"],
  ["one header", (text) => text.slice(0, 40), "x", "first line is longer than 64 KiB"],
  ["one record", (text) => text.slice(0, text.indexOf("uid-c")), "x", "a line is longer than 128 MiB"],
])("a small file that unpacks to gigabytes of %s is refused", async (_what, start, unit, message) => {
  const { path, text } = await written();
  await expect(folded(path, bomb(start(text), unit))).rejects.toThrow(message);
});

test("a real archive is read however well it compresses, and however many lines end in CRLF", async () => {
  const world = new World().given(readyServer("a", { annotations: { note: " ".repeat(20 * 2 ** 20) } }));
  const { path } = await written();
  const archive = { base: world.state, position: 1, endMs: world.now, redacted: false, records: [] };
  expect(await writeLines(path, archiveLines(archive))).toBeLessThan(30_000);
  expect(await folded(path, readFileSync(path))).toHaveLength(1);
  writeFileSync(path, "{}\r\n\r\n".repeat(50_000));
  let lines = 0;
  for await (const _line of fileLines(path)) lines += 1;
  expect(lines).toBe(50_000);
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
