// Makes the reference pages of commands, settings and events from the code. `npm run docs` writes them.
import { type Command, Help } from "commander";
import { z } from "zod";
import type { MatchyardCommand } from "../../services/tools/cli/program/command.ts";
import { buildProgram } from "../../services/tools/cli/program/program.ts";
import { autoscalerSpecSchema, autoscalerStatusSchema } from "../../shared/agones/autoscaler-spec.ts";
import {
  allocationPolicySpecSchema,
  fleetSpecSchema,
  gameServerSetSpecSchema,
  gameServerSpecSchema,
  metadataSchema,
  portSchema,
} from "../../shared/agones/specs.ts";
import { addressSchema, fingerprintSchema } from "../../shared/domain/entities.ts";
import { eventSchema, evidenceSchema, migrationPolicySchema } from "../../shared/domain/events.ts";
import { SETTINGS, variableFor } from "../../shared/settings/settings.ts";
import { int64Schema } from "../../shared/support/int64.ts";
import { EVENT_MEANINGS } from "./event-meanings.ts";

const GENERATED_NOTICE = "<!-- Generated from the code by `npm run docs`. Do not edit it by hand. -->";

const code = (text: string): string => `\`${text}\``;
const codeBlock = (language: string, text: string): string => `\`\`\`${language}\n${text}\n\`\`\``;
const capitalize = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
const page = (title: string, blocks: string[]): string =>
  `${[`# ${title}`, GENERATED_NOTICE, ...blocks].join("\n\n")}\n`;

/** A table without rows is left out. */
function table(headings: string[], rows: string[][]): string[] {
  if (rows.length === 0) return [];
  const lines = [headings, headings.map(() => "---"), ...rows].map((cells) => {
    const escaped = cells.map((cell) => cell.replaceAll("|", "\\|"));
    return `| ${escaped.join(" | ")} |`;
  });
  return [lines.join("\n")];
}

const help = new Help();

const subcommandsOf = (command: Command) => command.commands as MatchyardCommand[];

/** The words that follow `matchyard`, such as `node address`. */
function commandPath(command: Command): string {
  return command.parent?.parent ? `${commandPath(command.parent)} ${command.name()}` : command.name();
}

function optionTable(command: Command): string[] {
  const rows = command.options.map((option) => {
    const description = help.optionDescription(option);
    return [code(option.flags), option.mandatory ? `${description} (required)` : description];
  });
  return table(["Option", "Meaning"], rows);
}

function argumentTable(command: Command): string[] {
  const rows = command.registeredArguments.map((argument) => [
    code(argument.name()),
    argument.required ? "yes" : "no",
    help.argumentDescription(argument),
  ]);
  return table(["Argument", "Required", "Meaning"], rows);
}

function commandSection(command: MatchyardCommand): string[] {
  const blocks = [`## ${commandPath(command)}`, `${capitalize(command.description())}.`];
  // The sidecar parses its own flags, so commander knows only its help text.
  if (command.configureHelp().formatHelp) return [...blocks, codeBlock("text", command.helpInformation().trimEnd())];

  if (command.examples.length > 0) blocks.push(codeBlock("sh", command.examples.join("\n")));
  blocks.push(`Usage: ${code(help.commandUsage(command))}`, ...argumentTable(command), ...optionTable(command));
  return [...blocks, ...subcommandsOf(command).flatMap(commandSection)];
}

export function commandsPage(): string {
  const program = buildProgram({ version: "", description: "" });
  const commands = subcommandsOf(program);
  const overview = commands.map((command) => [
    `[${code(command.name())}](#${command.name()})`,
    command.helpGroup().replace(/:$/, ""),
    command.description(),
  ]);
  return page("Commands", [
    "These are the commands of `matchyard`. `matchyard COMMAND --help` prints the same in a terminal.",
    ...table(["Command", "Group", "What it does"], overview),
    "## Global options",
    "These may stand before or after any command.",
    ...optionTable(program),
    ...commands.flatMap(commandSection),
  ]);
}

const SETTINGS_INTRODUCTION = `\`matchyard up\` and \`matchyard serve\` take settings from three places. A later one wins over an earlier one.

1. A YAML or JSON file, named by \`--config\` or \`MATCHYARD_CONFIG\`. Its keys may be nested or dotted.
2. Environment variables, which the table lists.
3. \`--set KEY=VALUE\`. The value is YAML, and one entry of a map can be set as \`KEY.ENTRY=VALUE\`.

Give secrets in a file or a variable, because other users of a machine can see flags. An unknown key is an error.
A port of 0 picks a free one. \`matchyard settings\` prints this list.`;

function formatDefault(value: unknown): string {
  if (value === "") return "";
  return code(typeof value === "string" ? value : JSON.stringify(value));
}

export function settingsPage(): string {
  const rows = Object.entries(SETTINGS).map(([key, { fallback, description }]) => [
    code(key),
    formatDefault(fallback),
    description,
    code(variableFor(key)),
  ]);
  return page("Settings", [SETTINGS_INTRODUCTION, ...table(["Setting", "Default", "Meaning", "Variable"], rows)]);
}

const EVENTS_INTRODUCTION = `These are all the events that the log can hold. \`matchyard events\` prints them.

Every event has a \`type\` and an \`entity\`, which is the key of what the event is about:

| Entity | Key |
| --- | --- |
| A game server, set, fleet, autoscaler or allocation policy | \`KIND/NAMESPACE/NAME\`, where KIND is \`gs\`, \`gss\`, \`fleet\`, \`fas\` or \`gsap\` |
| A node | \`node/NAME\` |
| A service's logged settings | \`policy/NAME\` |
| An idempotency key | \`key/NAMESPACE/KEY\`, URL-encoded |
| The migration brake | \`brake/migration\` |

Some fields mean the same wherever they appear:

- A time whose name ends in \`Ms\` is in milliseconds since the epoch.
- An \`int64\` is written as decimal text, so that no JSON parser rounds it.
- \`reason\` is a word for programs, and \`message\` is a sentence for people.
- \`call\` names the sidecar call behind an event, so that a call that is sent again is applied only once.
- \`version\` is the version of the node, pod or object that was seen. It orders only the states of one UID.`;

/** Objects that several events hold, or that are too large for a table's cell. Each gets a section of its own. */
const NAMED_TYPES = new Map<z.core.$ZodType, string>([
  [addressSchema, "Address"],
  [portSchema, "Port"],
  [metadataSchema, "Metadata"],
  [evidenceSchema, "Evidence"],
  [migrationPolicySchema, "MigrationPolicy"],
]);

/** These are named and not spelt out. They follow Agones's manifests, or are of use only to Matchyard itself. */
const OPAQUE_TYPES = new Map<z.core.$ZodType, string>([
  [int64Schema, "int64"],
  [gameServerSpecSchema, "a GameServer's spec"],
  [gameServerSetSpecSchema, "a GameServerSet's spec"],
  [fleetSpecSchema, "a Fleet's spec"],
  [autoscalerSpecSchema, "a FleetAutoscaler's spec"],
  [autoscalerStatusSchema, "a FleetAutoscaler's status"],
  [allocationPolicySpecSchema, "a GameServerAllocationPolicy's spec"],
  [fingerprintSchema, "a fingerprint of the object's fields"],
]);

function describeType(schema: z.core.$ZodType): string {
  const name = NAMED_TYPES.get(schema);
  if (name) return `[${name}](#${name.toLowerCase()})`;
  const opaque = OPAQUE_TYPES.get(schema);
  if (opaque) return opaque;

  if (schema instanceof z.ZodOptional) return `${describeType(schema.unwrap())}, optional`;
  if (schema instanceof z.ZodNullable) return `${describeType(schema.unwrap())} or null`;
  if (schema instanceof z.ZodArray) return `list of ${describeType(schema.element)}`;
  if (schema instanceof z.ZodRecord) return `map of ${describeType(schema.valueType)}`;
  if (schema instanceof z.ZodEnum) return schema.options.map((option) => code(String(option))).join(" or ");
  if (schema instanceof z.ZodLiteral) return code(String(schema.value));
  if (schema instanceof z.ZodUnknown) return "any JSON";
  if (schema instanceof z.ZodObject) {
    const fields = fieldRows(schema.shape).map(([field, type]) => `${field}: ${type}`);
    return `{ ${fields.join("; ")} }`;
  }
  const { type } = z.toJSONSchema(schema);
  if (typeof type !== "string") throw new Error("an event has a field whose type the reference cannot describe");
  return type;
}

function fieldRows(shape: z.ZodRawShape): string[][] {
  return Object.entries(shape).map(([name, schema]) => [code(name), describeType(schema)]);
}

const fieldTable = (shape: z.ZodRawShape): string[] => table(["Field", "Type"], fieldRows(shape));

export function eventsPage(): string {
  const events = eventSchema.options.flatMap(({ shape }) => {
    const { type, entity: _entity, ...ownFields } = shape;
    return [`### ${type.value}`, EVENT_MEANINGS[type.value], ...fieldTable(ownFields)];
  });
  const namedTypes = [...NAMED_TYPES].flatMap(([schema, name]) => [
    `### ${name}`,
    ...fieldTable((schema as z.ZodObject).shape),
  ]);
  return page("Events", [EVENTS_INTRODUCTION, "## Event types", ...events, "## Shared types", ...namedTypes]);
}

/** The text of each page of docs/reference, by its file name. */
export const referencePages = (): Record<string, string> => ({
  "commands.md": commandsPage(),
  "settings.md": settingsPage(),
  "events.md": eventsPage(),
});
