import { parse } from "yaml";
import { messageOf, UserError } from "../support/errors.ts";
import { escapeInvisible } from "../support/quote.ts";
import { own } from "../support/records.ts";
import { closest } from "../support/suggest.ts";
import type { Setting } from "./define.ts";
import { DEFAULT_SETTINGS, SETTINGS, type Settings, variableFor } from "./settings.ts";

export interface SettingSources {
  /** A parsed configuration file, with nested or dotted keys, and its name. */
  file?: { name: string; content: unknown };
  environment?: Readonly<Record<string, string | undefined>>;
  /** `KEY=VALUE`, from `--set`. */
  assignments?: readonly string[];
}

type Given = Record<string, unknown>;

const isMap = (value: unknown): value is Given => typeof value === "object" && value !== null && !Array.isArray(value);

function fromText(setting: Setting<unknown>, text: string, where: string): unknown {
  try {
    return setting.form === "text" ? text : parse(text);
  } catch (error) {
    throw new UserError(`${where}: ${messageOf(error).split("\n")[0]}`);
  }
}

/** A key may be misspelt, or lack its section, or have the wrong one. */
export function guessAt(key: string, known: string[]): string | undefined {
  const lastPart = (name: string) => name.slice(name.lastIndexOf(".") + 1);
  const part = closest(lastPart(key), known.map(lastPart));
  const whole = closest(key, known);
  const guesses = whole ? [whole] : known.filter((name) => lastPart(name) === part);
  return guesses.length > 0 ? `did you mean ${guesses.join(" or ")}?` : undefined;
}

function assign(given: Given, key: string, value: unknown, where: string, isText: boolean): void {
  const mapKey = Object.keys(SETTINGS).find((name) => SETTINGS[name]?.form === "map" && key.startsWith(`${name}.`));
  const setting = own(SETTINGS, mapKey ?? key);
  if (!setting) {
    const isSection = key === "" || Object.keys(SETTINGS).some((name) => name.startsWith(`${key}.`));
    if (!isSection || isText || !(isMap(value) || value === null)) {
      const hint = guessAt(key, Object.keys(SETTINGS)) ?? "`matchyard settings` lists them all";
      throw new UserError(`${where}: unknown setting ${escapeInvisible(key)}; ${hint}`);
    }
    for (const [name, inner] of Object.entries(value ?? {}))
      assign(given, key ? `${key}.${name}` : name, inner, where, false);
    return;
  }
  if (value === null) return;
  // A file may quote a number.
  const asText = isText || (typeof value === "string" && setting.form === "yaml");
  const read = asText ? fromText(setting, String(value), `${where}: ${key}`) : value;
  const whole = mapKey ? { ...(given[mapKey] as Given), [key.slice(mapKey.length + 1)]: read } : read;
  const parsed = setting.schema.safeParse(whole);
  if (!parsed.success) throw new UserError(`${where}: ${key}: ${parsed.error.issues[0]?.message}`);
  given[mapKey ?? key] = parsed.data;
}

/** Only what the sources set. A flag beats a variable, and a variable beats the file. */
export function givenSettings({ file, environment = {}, assignments = [] }: SettingSources): Partial<Settings> {
  const given: Given = {};
  if (file) assign(given, "", file.content, file.name, false);
  for (const key of Object.keys(SETTINGS)) {
    const text = environment[variableFor(key)];
    if (text) assign(given, key, text, variableFor(key), true);
  }
  for (const assignment of assignments) {
    const split = assignment.indexOf("=");
    if (split < 1) throw new UserError("--set takes KEY=VALUE");
    assign(given, assignment.slice(0, split), assignment.slice(split + 1), "--set", true);
  }
  return given;
}

export const loadSettings = (sources: SettingSources): Settings => ({ ...DEFAULT_SETTINGS, ...givenSettings(sources) });
