// Shell completion. The library's scripts call `matchyard complete -- WORD...`, and show what that prints.
import { ShellCompDirective, script } from "@bomb.sh/tab";
import type { Command, Option } from "commander";
import { kindNamed, VIEW_KINDS, type ViewKind } from "../../../shared/domain/view-kinds.ts";
import type { View } from "../../../shared/domain/views.ts";
import { requestJson } from "./client.ts";
import { findStack, type GlobalOptions } from "./endpoints.ts";
import type { MatchyardCommand } from "./program/command.ts";

interface Candidate {
  value: string;
  description?: string;
}

/** Without a namespace, it lists every one. */
export type ListMetadata = (
  kind: ViewKind,
  namespace: string | undefined,
  options: GlobalOptions,
) => Promise<{ name: string; namespace?: string }[]>;

/** What has been typed before the word that is being completed. */
interface Typed {
  command: MatchyardCommand;
  operands: string[];
  values: Record<string, string>;
  /** The option whose value comes next. */
  awaiting?: Option;
}

/** A prompt must not hang on a stack that does not answer. */
const TIMEOUT_MS = 2_000;
/** Shells expand what they are offered, so a name must have nothing to expand, whatever a server has sent. */
const PLAIN_NAME = /^[\w.-]+$/;
const PATH_PLACEHOLDER = /[<[](file|dir|archive|out)\b/;

const optionsOf = (command: Command | null): Option[] =>
  command ? [...command.createHelp().visibleOptions(command), ...optionsOf(command.parent)] : [];

function optionIn(command: Command, word: string): { option?: Option; value?: string } {
  const [, flag, value] = /^(--[^=]*|-.)(?:=?(.+)|=)?$/s.exec(word) ?? [];
  const option = optionsOf(command).find(({ long, short }) => flag !== undefined && (flag === long || flag === short));
  return { option, value };
}

function readTyped(program: MatchyardCommand, words: string[]): Typed {
  const typed: Typed = { command: program, operands: [], values: {} };
  for (const word of words) {
    const { awaiting, command, operands } = typed;
    typed.awaiting = undefined;
    const subcommand = operands.length === 0 && command.commands.find((candidate) => candidate.name() === word);
    if (awaiting) typed.values[awaiting.attributeName()] = word;
    else if (word.startsWith("-")) {
      const { option, value } = optionIn(command, word);
      if (option && value !== undefined) typed.values[option.attributeName()] = value;
      else if (option?.required) typed.awaiting = option;
    } else if (subcommand) typed.command = subcommand as MatchyardCommand;
    else operands.push(word);
  }
  return typed;
}

const plain = (values: string[]): Candidate[] => [...new Set(values)].map((value) => ({ value }));

async function objectCandidates({ command, operands, values }: Typed, word: string, list: ListMetadata) {
  const { kinds = [], bareNames, otherKinds = [] } = command.subjects ?? {};
  async function names(spelling: string, prefix = ""): Promise<Candidate[]> {
    const kind = kindNamed(spelling);
    if (!kinds.includes(kind)) return [];
    const found = (await list(kind, values.namespace ?? "default", values)).filter(({ name }) => PLAIN_NAME.test(name));
    return plain(found.map(({ name }) => prefix + name).filter((value) => !operands.includes(value)));
  }
  const [first] = operands;
  const [spelling = ""] = word.split("/");
  if (word.includes("/")) return names(spelling, `${spelling}/`);
  if (bareNames && kinds[0]) return names(kinds[0]);
  if (first !== undefined) return first.includes("/") ? [] : names(first);
  // The short spellings are offered only once they are typed, so that each kind is listed once.
  const spellings = kinds.map((kind) => [VIEW_KINDS[kind].plural, ...VIEW_KINDS[kind].short]);
  return plain([...spellings.flatMap((all) => all.find((one) => one.startsWith(word)) ?? []), ...otherKinds]);
}

async function valueCandidates(option: Option, { values }: Typed, list: ListMetadata): Promise<Candidate[]> {
  if (option.argChoices) return plain(option.argChoices.map((choice) => choice.replace(/=.*/, "=")));
  const name = option.attributeName();
  const namespace = values.namespace ?? "default";
  let found: (string | undefined)[] = [];
  if (name === "namespace")
    found = ["default", ...(await list("fleet", undefined, values)).map((one) => one.namespace)];
  if (name === "fleet" || name === "node") found = (await list(name, namespace, values)).map((one) => one.name);
  return plain(found.filter((value): value is string => PLAIN_NAME.test(value ?? "")));
}

/** `files` leaves the completion to the shell. */
async function candidatesFor(typed: Typed, word: string, list: ListMetadata): Promise<Candidate[] | "files"> {
  const { command, operands, awaiting } = typed;
  if (awaiting) return PATH_PLACEHOLDER.test(awaiting.flags) ? "files" : valueCandidates(awaiting, typed, list);
  if (word.startsWith("-")) {
    return optionsOf(command).flatMap(({ long, description }) => (long ? [{ value: long, description }] : []));
  }
  if (command.commands.length > 0) {
    return command.commands.map((child) => ({ value: child.name(), description: child.description() }));
  }
  if (command.subjects) return objectCandidates(typed, word, list);
  const argument = command.registeredArguments[operands.length];
  return argument?.name() === "file" ? "files" : plain(argument?.argChoices ?? []);
}

/** The answer to a script: a line for each candidate, and then one that tells the shell how to treat them. */
export async function completionLines(
  program: MatchyardCommand,
  words: string[],
  list: ListMetadata,
): Promise<string[]> {
  const typed = readTyped(program, words.slice(0, -1));
  let word = words.at(-1) ?? "";
  if (!typed.awaiting && /^-.*=/.test(word)) {
    const { option, value = "" } = optionIn(typed.command, word);
    typed.awaiting = option;
    word = value;
  }
  // An unknown kind, or a stack that is not running, just gives nothing to offer.
  const candidates = await candidatesFor(typed, word, list).catch(() => []);
  if (candidates === "files") return [`:${ShellCompDirective.ShellCompDirectiveDefault}`];
  const matching = candidates.filter(({ value }) => value.startsWith(word));
  const goesOn = matching.length === 1 && matching[0]?.value.endsWith("=");
  const { ShellCompDirectiveNoFileComp: noFiles, ShellCompDirectiveNoSpace: noSpace } = ShellCompDirective;
  const lines = matching.map(({ value, description }) => (description ? `${value}\t${description}` : value));
  return [...new Set(lines), `:${noFiles | (goesOn ? noSpace : 0)}`];
}

const listFromStack: ListMetadata = async (kind, namespace, options) => {
  const request = { query: { namespace }, timeoutMs: TIMEOUT_MS };
  const { items } = await requestJson<{ items: View[] }>(await findStack(options), VIEW_KINDS[kind].plural, request);
  return items.map(({ metadata }) => metadata);
};

export async function printCompletions(program: MatchyardCommand, words: string[]): Promise<void> {
  console.log((await completionLines(program, words, listFromStack)).join("\n"));
}

export function printScript(shell: string): void {
  script(shell, "matchyard", "matchyard");
  // Without this, bash would complete nothing where a file is wanted.
  if (shell === "bash") console.log("compopt -o default matchyard");
}
