// Everything that commands print goes through here, so that text from games and clouds cannot control a terminal.
import { once } from "node:events";
import { stringifyJson } from "../../../shared/support/json.ts";
import { escapeControls, escapeControlsInLines } from "../../../shared/support/quote.ts";
import { exitCodes } from "./exit-codes.ts";

function exitOnWriteError(error: NodeJS.ErrnoException): never {
  // The program that read the output, such as `head`, has seen enough.
  if (error.code === "EPIPE") process.exit();
  console.error(`matchyard: cannot write the output: ${error.message}`);
  process.exit(exitCodes.failure);
}

/** Writes what is safe already. It waits for a slow reader, and ends the process if the output is closed. */
export async function write(data: string | Uint8Array): Promise<void> {
  const { stdout } = process;
  if (!stdout.listeners("error").includes(exitOnWriteError)) stdout.on("error", exitOnWriteError);
  const hasRoom = stdout.write(data);
  if (!hasRoom) await once(stdout, "drain");
}

/** Prints a command's result. */
export const print = (text: string): Promise<void> => write(`${escapeControlsInLines(text)}\n`);

/** Only tabs and line breaks keep their effect. */
export const escapeForTerminal = (text: string): string =>
  text.replaceAll("\r\n", "\n").replace(/[^\t\n]+/g, escapeControls);

/** For text that has no escapes of its own. A script gets it exactly, and a terminal gets it safely. */
export const printVerbatim = (text: string): Promise<void> =>
  write(process.stdout.isTTY ? escapeForTerminal(text) : text);

/** Prints one line about a change. Unlike `print`, it lets the remaining changes go on if the output is closed. */
export const say = (line: string): void => console.log(escapeControls(line));

/** Prints a warning or a remark on standard error. */
export const note = (line: string): void => console.error(escapeControls(line));

export async function toYaml(value: unknown): Promise<string> {
  const { Document, visit } = await import("yaml");
  // Kubernetes reads YAML 1.1, in which a bare `yes` is not text.
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, scalar) {
      // `print` escapes control characters, and YAML reads such escapes back only between double quotes.
      const hasControls = typeof scalar.value === "string" && escapeControlsInLines(scalar.value) !== scalar.value;
      if (hasControls) scalar.type = "QUOTE_DOUBLE";
    },
  });
  // `print` adds the final line break.
  return document.toString({ lineWidth: 0 }).slice(0, -1);
}

export async function printData(value: unknown, format: "json" | "yaml"): Promise<void> {
  await print(format === "json" ? stringifyJson(value, 2) : await toYaml(value));
}

/** A table that is printed a few rows at a time. Its columns widen when they must, and never narrow. */
export class GrowingTable {
  readonly #widths: number[] = [];

  format(rows: readonly (readonly unknown[])[]): string {
    const widths = this.#widths;
    const textRows = rows.map((row) => row.map((cell) => escapeControls(String(cell ?? ""))));
    for (const row of textRows) {
      for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
    }
    const lines = textRows.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("   "));
    return lines.map((line) => line.trimEnd()).join("\n");
  }
}

export const table = (rows: readonly (readonly unknown[])[]): string => new GrowingTable().format(rows);

export const countMatches = (count: number): string => `${count} ${count === 1 ? "match" : "matches"}`;
