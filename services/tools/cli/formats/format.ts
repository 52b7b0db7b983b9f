// The formats of `-o` that work for any object. The JSONPath library is loaded only for those that need it.
import { messageOf, UserError } from "../../../../shared/support/errors.ts";
import { stringifyJson } from "../../../../shared/support/json.ts";
import { printData, printVerbatim } from "../output.ts";

export interface DataFormat {
  /** Prints one object, or a list as one value. */
  printValue(value: unknown): Promise<void>;
}

export interface ColumnFormat {
  headings: string[];
  cellsOf(object: unknown): string[];
}

async function templateFormat(source: string, asJson: boolean): Promise<DataFormat> {
  const { parseTemplate, renderTemplate } = await import("./template.ts");
  const template = parseTemplate(source);
  const show = asJson ? (values: unknown[]) => `${stringifyJson(values, 4)}\n` : undefined;
  return { printValue: (value) => printVerbatim(renderTemplate(template, value, show)) };
}

async function columnFormat(spec: string): Promise<ColumnFormat> {
  const { parseColumns, cellsOf } = await import("./columns.ts");
  const columns = parseColumns(spec);
  return { headings: columns.map(({ heading }) => heading), cellsOf: (object) => cellsOf(columns, object) };
}

/** Undefined for a format that each command prints in its own way, such as `wide` or `name`. */
export async function parseFormat(output = ""): Promise<DataFormat | ColumnFormat | undefined> {
  if (output === "json" || output === "yaml") return { printValue: (value) => printData(value, output) };
  const [, name, argument] = /^([^=]+)=(.*)$/s.exec(output) ?? [];
  if (argument === undefined) return undefined;
  try {
    return await (name === "custom-columns" ? columnFormat(argument) : templateFormat(argument, name !== "jsonpath"));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    throw new UserError(`-o ${name}: ${messageOf(error)}`);
  }
}

/** For a command that prints no table. */
export async function parseDataFormat(output: string | undefined): Promise<DataFormat | undefined> {
  const format = await parseFormat(output);
  return format && "printValue" in format ? format : undefined;
}
