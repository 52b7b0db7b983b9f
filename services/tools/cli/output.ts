import { once } from "node:events";
import { stringifyJson } from "../../../shared/support/json.ts";
import { escapeControls, escapeControlsInLines } from "../../../shared/support/terminal.ts";

function leave(error: NodeJS.ErrnoException): never {
  // Whoever read the output, `head` say, has seen enough.
  if (error.code === "EPIPE") process.exit(0);
  console.error(`matchyard: cannot write the output: ${error.message}`);
  process.exit(1);
}

/** For commands that have nothing left to do if their output is closed. Waits for a slow reader. */
export async function print(text: string): Promise<void> {
  const { stdout } = process;
  if (!stdout.listeners("error").includes(leave)) stdout.on("error", leave);
  if (!stdout.write(`${escapeControlsInLines(text)}\n`)) await once(stdout, "drain");
}

/** One line about a change. A closed output does not stop the changes that follow. */
export const say = (line: string): void => console.log(escapeControls(line));

export const note = (line: string): void => console.error(escapeControls(line));

export async function printData(value: unknown, format: "json" | "yaml"): Promise<void> {
  if (format === "json") return print(stringifyJson(value, 2));
  const { Document, visit } = await import("yaml");
  // Kubernetes reads YAML 1.1, in which a bare `yes` is not text.
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, scalar) {
      // Only between double quotes do the escapes of `print` keep the value.
      if (typeof scalar.value === "string" && escapeControlsInLines(scalar.value) !== scalar.value)
        scalar.type = "QUOTE_DOUBLE";
    },
  });
  return print(document.toString({ lineWidth: 0 }).slice(0, -1));
}

export function table(rows: readonly (readonly unknown[])[]): string {
  const cells = rows.map((row) => row.map((cell) => escapeControls(String(cell ?? ""))));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("   ");
  return cells.map((row) => line(row).trimEnd()).join("\n");
}
