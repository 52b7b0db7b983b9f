// What the declarations of several commands share: common options, parsers of values, and examples.
import { Command, InvalidArgumentError, Option } from "commander";

const MAX_INT32 = 2 ** 31 - 1;

/** The parser of an option that may be repeated. */
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function parseCount(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= MAX_INT32) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 0 to ${MAX_INT32}.`);
}

export function parsePosition(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a position in the log, such as 42.");
}

export function parseBoolean(text: string): boolean {
  if (text === "true" || text === "false") return text === "true";
  throw new InvalidArgumentError("Give true or false.");
}

/** The modes are kubectl's. `client` and `server` both ask the api. */
export const dryRunOption = (description: string): Option =>
  new Option("--dry-run [mode]", description).choices(["client", "server", "none"]);

export class MatchyardCommand extends Command {
  /** Whole command lines, for `--help` and for the generated reference. */
  examples: string[] = [];

  override createCommand(name?: string): MatchyardCommand {
    return new MatchyardCommand(name);
  }

  /** Each example is what follows `matchyard`. */
  withExamples(...examples: string[]): this {
    this.examples = examples.map((example) => `matchyard ${example}`);
    return this.addHelpText("after", ["\nExamples:", ...this.examples].join("\n  "));
  }

  withOutputFormats(...formats: string[]): this {
    return this.addOption(new Option("-o, --output <format>", "how to print the result").choices(formats));
  }

  withSettingOptions(): this {
    this.option("--config <file>", "read settings from this YAML or JSON file");
    return this.option("--set <key=value>", "one setting; may be repeated (`matchyard settings` lists them)", collect);
  }
}
