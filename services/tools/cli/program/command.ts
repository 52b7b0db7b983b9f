// What the declarations of several commands share: common options, parsers of values, and examples.
import { Command, InvalidArgumentError, Option } from "commander";
import type { ViewKind } from "../../../../shared/domain/view-kinds.ts";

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

export const filesOption = (): Option =>
  new Option(
    "-f, --filename <file>",
    "manifests: a file, a folder, a URL, or - for standard input; may be repeated",
  ).argParser(collect);

export const selectorOption = (): Option =>
  new Option("-l, --selector <labels>", "a label selector, such as mode=duel,region in (eu,us)");

/** What a command's arguments name, for shell completion. */
interface Subjects {
  kinds: ViewKind[];
  /** A name needs no kind before it. */
  bareNames?: boolean;
  /** Words that may stand in place of a kind. */
  otherKinds?: string[];
}

export class MatchyardCommand extends Command {
  /** Whole command lines, for `--help` and for the generated reference. */
  examples: string[] = [];
  subjects: Subjects | undefined;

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

  /** The formats, and those that take a JSONPath template. One such as `custom-columns=SPEC` takes an argument too. */
  withTemplateFormats(...formats: string[]): this {
    const choices = [...formats, "jsonpath=TEMPLATE", "jsonpath-as-json=TEMPLATE"];
    const shapeOf = (format: string) => format.replace(/=.+/s, "=…");
    const option = new Option("-o, --output <format>", "how to print the result").choices(choices);
    return this.addOption(
      option.argParser((format: string) => {
        if (choices.some((choice) => shapeOf(choice) === shapeOf(format))) return format;
        throw new InvalidArgumentError(`Allowed choices are ${choices.join(", ")}.`);
      }),
    );
  }

  /** The options that select objects in place of names. */
  withSelectionOptions({ all = false, allNamespaces = false } = {}): this {
    this.addOption(filesOption()).addOption(selectorOption());
    if (all) this.option("--all", "every object of that kind in the namespace");
    return allNamespaces ? this.option("-A, --all-namespaces", "look in every namespace") : this;
  }

  /** Says that the arguments name objects: those of Agones's kinds, unless `only` lists others. */
  about({ only, nodes, ...others }: Omit<Subjects, "kinds"> & { only?: ViewKind[]; nodes?: boolean } = {}): this {
    const kinds: ViewKind[] = only ?? ["gs", "gss", "fleet", "fas", "gsap"];
    this.subjects = { kinds: nodes ? [...kinds, "node"] : kinds, ...others };
    return this;
  }

  withSettingOptions(): this {
    this.option("--config <file>", "read settings from this YAML or JSON file");
    return this.option("--set <key=value>", "one setting; may be repeated (`matchyard settings` lists them)", collect);
  }
}
