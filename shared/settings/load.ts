// Reads settings from a file, from environment variables and from `--set`.
import { createRequire } from "node:module";
import { messageOf, UserError } from "../support/errors.ts";
import { escapeInvisible } from "../support/quote.ts";
import { getOwn } from "../support/records.ts";
import { closestMatch } from "../support/suggest.ts";
import type { Setting } from "./define.ts";
import { DEFAULT_SETTINGS, SETTINGS, type Settings, variableFor } from "./settings.ts";

export interface SettingSources {
  /** A parsed configuration file, with nested or dotted keys, and its name. */
  file?: { name: string; content: unknown };
  environment?: Readonly<Record<string, string | undefined>>;
  /** `KEY=VALUE`, from `--set`. */
  assignments?: readonly string[];
}

type SettingValues = Record<string, unknown>;

const isMap = (value: unknown): value is SettingValues =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const KEYS = Object.keys(SETTINGS);

/** YAML reads these as JSON does. */
const PLAIN_VALUE = /^(0|[1-9]\d*|true|false)$/;

/** Most services are given only plain values, and need not load the YAML library. */
function parse(text: string): unknown {
  if (PLAIN_VALUE.test(text)) return JSON.parse(text);
  const yaml: typeof import("yaml") = createRequire(import.meta.url)("yaml");
  return yaml.parse(text);
}

function fromText(setting: Setting<unknown>, text: string, where: string): unknown {
  try {
    return setting.form === "text" ? text : parse(text);
  } catch (error) {
    throw new UserError(`${where}: ${messageOf(error).split("\n")[0]}`);
  }
}

/** A hint for an unknown key, which may be misspelt, or lack its section, or have the wrong one. */
export function suggestSetting(key: string, known: string[]): string | undefined {
  const lastPart = (name: string) => name.slice(name.lastIndexOf(".") + 1);
  const closestKey = closestMatch(key, known);
  if (closestKey) return `did you mean ${closestKey}?`;
  const closestPart = closestMatch(lastPart(key), known.map(lastPart));
  const guesses = known.filter((name) => lastPart(name) === closestPart);
  return guesses.length > 0 ? `did you mean ${guesses.join(" or ")}?` : undefined;
}

/** The map setting that `key` names an entry of, as `local.images.game` does of `local.images`. */
const enclosingMap = (key: string): string | undefined =>
  KEYS.find((name) => SETTINGS[name]?.form === "map" && key.startsWith(`${name}.`));

/** Checks and stores one setting, or one entry of a map. `where` names the source in errors. */
function assign(given: SettingValues, key: string, value: unknown, where: string, isText: boolean): void {
  const mapKey = enclosingMap(key);
  const setting = getOwn(SETTINGS, mapKey ?? key);
  if (!setting) {
    const hint = suggestSetting(key, KEYS) ?? "`matchyard settings` lists them all";
    throw new UserError(`${where}: unknown setting ${escapeInvisible(key)}; ${hint}`);
  }
  if (value === null) return;
  // A file may quote a number.
  const needsParsing = isText || (typeof value === "string" && setting.form === "yaml");
  let candidate = needsParsing ? fromText(setting, String(value), `${where}: ${key}`) : value;
  if (mapKey) {
    const entryName = key.slice(mapKey.length + 1);
    candidate = { ...(given[mapKey] as SettingValues), [entryName]: candidate };
  }
  const parsed = setting.schema.safeParse(candidate);
  if (!parsed.success) throw new UserError(`${where}: ${key}: ${parsed.error.issues[0]?.message}`);
  given[mapKey ?? key] = parsed.data;
}

/** A file may nest its keys in sections. The key of the whole file is the empty string. */
function assignFromFile(given: SettingValues, key: string, value: unknown, fileName: string): void {
  const isSection = key === "" || KEYS.some((name) => name.startsWith(`${key}.`));
  if (isSection && value === null) return;
  if (isSection && isMap(value)) {
    for (const [name, inner] of Object.entries(value)) {
      assignFromFile(given, key ? `${key}.${name}` : name, inner, fileName);
    }
  } else {
    assign(given, key, value, fileName, false);
  }
}

/** Only what the sources set. A flag beats a variable, and a variable beats the file. */
export function givenSettings({ file, environment = {}, assignments = [] }: SettingSources): Partial<Settings> {
  const given: SettingValues = {};
  if (file) assignFromFile(given, "", file.content, file.name);
  for (const key of KEYS) {
    const text = environment[variableFor(key)];
    if (text) assign(given, key, text, variableFor(key), true);
  }
  for (const assignment of assignments) {
    const equalsAt = assignment.indexOf("=");
    if (equalsAt < 1) throw new UserError("--set takes KEY=VALUE");
    assign(given, assignment.slice(0, equalsAt), assignment.slice(equalsAt + 1), "--set", true);
  }
  return given;
}

export const loadSettings = (sources: SettingSources): Settings => ({ ...DEFAULT_SETTINGS, ...givenSettings(sources) });
