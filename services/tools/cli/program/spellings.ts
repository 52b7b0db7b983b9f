// kubectl reads `-o=json`, `--watch=true` and `--dry-run` in ways that commander does not.
import type { Command, Option } from "commander";

function* allOptions(command: Command, words: string[]): Generator<Option> {
  yield* command.options;
  const subcommand = words.map((word) => command.commands.find((child) => child.name() === word)).find(Boolean);
  if (subcommand) yield* allOptions(subcommand, words);
}

/** Rewrites those words as commander takes them. Values, and whatever follows `--`, are left alone. */
export function inCommanderSpelling(program: Command, words: string[]): string[] {
  const options = [...allOptions(program, words)];
  const optionFor = (flag: string | undefined) =>
    options.find(({ short, long }) => flag && [short, long].includes(flag));
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  return words.flatMap((word, index) => {
    if (index >= end || optionFor(words[index - 1])?.required) return [word];
    const [, flag = word, value] = /^(-\w|--[\w-]+)=(.*)$/s.exec(word) ?? [];
    const option = optionFor(flag);
    if (!option) return [word];
    if (value === undefined) {
      // A bare `--dry-run` must not take the next word, unless that is one of its modes.
      const next = words[index + 1] ?? "";
      return flag === "--dry-run" && option.optional && !option.argChoices?.includes(next)
        ? [`${flag}=client`]
        : [word];
    }
    if (option.required || option.optional) return flag === option.short ? [flag, value] : [word];
    if (value === "true") return [flag];
    return value === "false" ? [] : [word];
  });
}
