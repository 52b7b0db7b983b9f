// Reshapes a stream of a game's output, which comes in chunks that may end anywhere.
import { StringDecoder } from "node:string_decoder";
import { escapeForTerminal } from "./output.ts";

const LINE_FEED = 0x0a;
/** A longer line is broken, so that a game that prints no line break cannot fill the memory. */
export const MAX_LINE_BYTES = 1024 * 1024;

/** Gives only whole lines, each after `prefix`, so that those of several games do not run into each other. */
export async function* inWholeLines(chunks: AsyncIterable<Buffer>, prefix: string): AsyncGenerator<Buffer> {
  // Latin-1 keeps every byte as it is.
  const prefixed = (lines: Buffer) => {
    const texts = lines.toString("latin1").split("\n");
    return Buffer.from(texts.map((line) => `${prefix}${line}\n`).join(""), "latin1");
  };
  let partial = Buffer.alloc(0);
  for await (const chunk of chunks) {
    partial = Buffer.concat([partial, chunk]);
    const lastBreak = partial.lastIndexOf(LINE_FEED);
    if (lastBreak < 0 && partial.length < MAX_LINE_BYTES) continue;
    const end = lastBreak < 0 ? partial.length : lastBreak;
    yield prefixed(partial.subarray(0, end));
    partial = partial.subarray(end + 1);
  }
  if (partial.length > 0) yield prefixed(partial);
}

/** The output as text that cannot control a terminal. */
export async function* shownSafely(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  // A carriage return at the end is held back, since a line feed may follow it.
  let held = "";
  for await (const chunk of chunks) {
    const text = held + decoder.write(chunk);
    held = text.endsWith("\r") ? "\r" : "";
    yield escapeForTerminal(text.slice(0, text.length - held.length));
  }
  yield escapeForTerminal(held + decoder.end());
}
