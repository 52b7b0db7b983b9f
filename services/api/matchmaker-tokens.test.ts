import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadSettings } from "../../shared/settings/load.ts";
import { DEFAULT_SETTINGS } from "../../shared/settings/settings.ts";
import { temporaryFolder } from "../../test/support/folders.ts";
import { readTokens } from "./access.ts";
import { provideMatchmakerTokens } from "./matchmaker-tokens.ts";

const FULL = "the-full-token-of-the-api";
const OLD = "an-old-token-of-a-matchmaker";
const NEW = "a-new-token-of-a-matchmaker";

function read(files, rights = Object.fromEntries(Object.keys(files).map((name) => [name, {}]))) {
  const directory = temporaryFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
  const given = { "api.token": FULL, "api.matchmakers": rights, "api.matchmakerDirectory": directory };
  return readTokens({ ...DEFAULT_SETTINGS, ...given }).matchmakers;
}

test("a file may hold several tokens, however it was saved, and an unlisted file gives nothing", () => {
  expect(read({ eu: `\ufeff${OLD}\r\n\r\n ${NEW}`, default: "unlisted-so-never-read" }, { eu: {} })).toEqual([
    { matchmaker: { name: "eu" }, tokens: [OLD, NEW] },
  ]);
});

test.each([
  [{ eu: "\n" }, undefined, "holds no token"],
  [{ eu: "short" }, undefined, "16 or more"],
  [{ eu: `# rotated in the spring\n${OLD}` }, undefined, "no space"],
  [{ eu: FULL }, undefined, 'matchmaker "eu" must differ'],
  [{ eu: OLD, us: `${NEW}\n${OLD}` }, undefined, 'matchmaker "us" must differ'],
  [{}, { eu: {} }, "cannot read a matchmaker's tokens: ENOENT"],
  [{}, { "../token": {} }, "lower-case letters"],
])("the api does not start with %j", (files, rights, cause) => {
  expect(() => read(files, rights)).toThrow(cause);
  expect(() => read(files, rights)).not.toThrow(/token-of/);
});

test("a slip in the settings does not widen a token", () => {
  for (const rights of ["{namespace: [eu]}", "{namespaces: []}", "{namespaces: }", "{namespaces: eu}"]) {
    expect(() => loadSettings({ assignments: [`api.matchmakers.eu=${rights}`] }), rights).toThrow("api.matchmakers.eu");
  }
  const settings = loadSettings({ assignments: [`api.token=${FULL}`, "api.matchmakers.eu={}"] });
  expect(() => readTokens(settings)).toThrow("needs api.matchmakerDirectory");
});

test("a local stack gets a private token that can only allocate, and keeps it", () => {
  const data = temporaryFolder();
  const directory = provideMatchmakerTokens(data, {});
  const file = join(directory, "default");
  const token = readFileSync(file, "utf8").trim();
  expect(statSync(file).mode & 0o777).toBe(0o600);
  provideMatchmakerTokens(data, {});
  const { matchmakers } = readTokens({ ...DEFAULT_SETTINGS, "api.token": FULL, "api.matchmakerDirectory": directory });
  expect(matchmakers).toEqual([{ matchmaker: { name: "default" }, tokens: [token] }]);
});
