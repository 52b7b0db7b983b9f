import { type Command, InvalidArgumentError, Option } from "commander";

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

const MAX_INT32 = 2 ** 31 - 1;

export function wholeNumber(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= MAX_INT32) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 0 to ${MAX_INT32}.`);
}

export const outputOption = (...formats: string[]): Option =>
  new Option("-o, --output <format>", "how to print the result").choices(formats);

export const withSettings = (command: Command): Command =>
  command
    .option("--config <file>", "settings, as YAML or JSON")
    .option("--set <key=value>", "one setting; may be repeated (`matchyard settings` lists them)", collect);

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  matchyard ${line}`).join("\n")}`;

export function position(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a position in the log, such as 42.");
}

export function trueOrFalse(text: string): boolean {
  if (text === "true" || text === "false") return text === "true";
  throw new InvalidArgumentError("Give true or false.");
}
