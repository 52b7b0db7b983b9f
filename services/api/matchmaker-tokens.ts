// The matchmakers' tokens, in a folder with one file for each matchmaker. A file has two tokens during a rotation.
import { randomBytes } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { PRIVATE_FOLDER, readText, replaceFile } from "../../shared/local/files.ts";
import type { MatchmakerRights } from "../../shared/settings/sections/matchmakers.ts";
import type { Settings } from "../../shared/settings/settings.ts";
import { messageOf, UserError } from "../../shared/support/errors.ts";
import { quote } from "../../shared/support/quote.ts";

const MIN_TOKEN_LENGTH = 16;
/** A name is also that of a file, and part of a Secret's. */
const NAME = /^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$/;

export interface Matchmaker extends MatchmakerRights {
  name: string;
}

export interface MatchmakerTokens {
  matchmaker: Matchmaker;
  tokens: string[];
}

function matchmakersOf(rightsByName: Record<string, MatchmakerRights> = {}): Matchmaker[] {
  const matchmakers = Object.entries(rightsByName).map(([name, rights]) => ({ name, ...rights }));
  for (const { name } of matchmakers) {
    if (NAME.test(name)) continue;
    throw new UserError(`api.matchmakers: ${quote(name)} must be at most 40 lower-case letters, digits and hyphens`);
  }
  return matchmakers.length > 0 ? matchmakers : [{ name: "default" }];
}

function tokensIn(path: string): string[] {
  let text: string;
  try {
    text = readFileSync(path, "utf8");
  } catch (error) {
    throw new UserError(`cannot read a matchmaker's tokens: ${messageOf(error)}`);
  }
  const lines = text.split("\n").map((line) => line.trim());
  const tokens = lines.filter(Boolean);
  if (tokens.length === 0) throw new UserError(`${path} holds no token`);
  // A comment or a placeholder must not become a credential.
  if (tokens.some((token) => token.length < MIN_TOKEN_LENGTH || !/^[!-~]+$/.test(token))) {
    throw new UserError(
      `each line of ${path} must be a token of ${MIN_TOKEN_LENGTH} or more ASCII characters, no space`,
    );
  }
  return [...new Set(tokens)];
}

export function readMatchmakerTokens(settings: Settings): MatchmakerTokens[] {
  const { "api.matchmakers": rightsByName, "api.matchmakerDirectory": directory } = settings;
  if (!directory) {
    if (Object.keys(rightsByName).length === 0) return [];
    throw new UserError("api.matchmakers needs api.matchmakerDirectory, with a file of tokens for each name");
  }
  return matchmakersOf(rightsByName).map((matchmaker) => ({
    matchmaker,
    tokens: tokensIn(join(directory, matchmaker.name)),
  }));
}

/** Makes the tokens that a local stack lacks, unless the user keeps them. Returns the folder that holds them. */
export function provideMatchmakerTokens(data: string, given: Partial<Settings>): string {
  if (given["api.matchmakerDirectory"]) return given["api.matchmakerDirectory"];
  const directory = resolve(data, "matchmakers");
  mkdirSync(directory, PRIVATE_FOLDER);
  for (const { name } of matchmakersOf(given["api.matchmakers"])) {
    const path = join(directory, name);
    if (!readText(path)) replaceFile(path, `${randomBytes(32).toString("hex")}\n`);
  }
  return directory;
}
