import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { EVENT_TYPES } from "../../shared/domain/events.ts";
import { SETTINGS } from "../../shared/settings/settings.ts";
import { temporaryFolder } from "../support/folders.ts";
import { environmentFor, MAIN } from "../support/services.ts";
import { gamePorts, launch, runProgram } from "../support/stack.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const read = (file) => readFileSync(join(ROOT, file), "utf8");
const page = (name) => read(`docs/${name}.md`);

test("the events page has a row for each event type, and for no other", () => {
  const rows = [...page("events").matchAll(/^\| ([A-Z][a-zA-Z]+) \|/gm)].map(([, type]) => type);
  expect(rows.filter((type) => type !== "Type").sort()).toEqual([...EVENT_TYPES].sort());
});

// `npx vitest run docs.test -u` writes the page anew.
test("the settings page is made from the settings", async () => {
  const rows = Object.entries(SETTINGS).map(([key, { fallback, description }]) => {
    const shown = fallback === "" ? "" : `\`${typeof fallback === "string" ? fallback : JSON.stringify(fallback)}\``;
    return `| \`${key}\` | ${shown} | ${description.replaceAll("|", "\\|")} |\n`;
  });
  const heading = "| Setting | Default | Meaning |\n| --- | --- | --- |\n";
  const [introduction] = page("settings").split("| Setting");
  await expect(introduction + heading + rows.join("")).toMatchFileSnapshot("../../docs/settings.md");
});

test("every link between pages leads somewhere, and the README lists every page", () => {
  const pages = readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`);
  const linksOf = (file) =>
    [...read(file).matchAll(/\]\((?!https?:)([^)#]+)/g)].map(([, to]) => join(dirname(file), to));
  expect(["README.md", ...pages].flatMap(linksOf).filter((to) => !existsSync(join(ROOT, to)))).toEqual([]);
  expect(linksOf("README.md")).toEqual(expect.arrayContaining(pages));
});

test("every link to a heading finds it", () => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const anchorsOf = (name) => [...page(name).matchAll(/^#+ (.*)/gm)].map(([, heading]) => anchorOf(heading));
  const links = readdirSync(join(ROOT, "docs"))
    .flatMap((file) => (file.endsWith(".md") ? [file.slice(0, -3)] : []))
    .flatMap((from) =>
      [...page(from).matchAll(/\]\((?:([\w-]+)\.md)?#([^)]+)\)/g)].map(([, to = from, anchor]) => ({
        from,
        to,
        anchor,
      })),
    );
  expect(links).not.toEqual([]);
  expect(links.filter(({ to, anchor }) => !anchorsOf(to).includes(anchor))).toEqual([]);
});

test("the README's commands work as written", async () => {
  const [start, tour] = [...read("README.md").matchAll(/```sh\n(.*?)\n```/gs)].map(([, commands]) => commands);
  const data = join(temporaryFolder(), "data");
  // Its own folder and ports, so that a developer's running stack is left alone.
  const env = { ...process.env, ...environmentFor(gamePorts()), MATCHYARD_DATA: data };
  await launch("sh", ["-c", `exec ${start} -- --any-ports`], { data, env, cwd: ROOT }).ready;
  const ready = async () =>
    (await runProgram(process.execPath, [MAIN, "get", "gs"], { env })).stdout.match(/ Ready /g)?.length;
  await expect.poll(ready).toBe(2);
  const { code, stdout, stderr } = await runProgram("sh", ["-e", "-c", tour], { env, cwd: ROOT });
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/ACK: hello\n.*FleetReplicasSet.*Game servers at position \d+.* Allocated /s);
});

test("the incident page's commands print what it quotes", async () => {
  const examples = [...page("incidents").matchAll(/```sh\n(.*?)\n```.*?```text\n(.*?)\n```/gs)];
  expect(examples).toHaveLength(5);
  for (const [, command, quoted] of examples) {
    const { code, stdout, stderr } = await runProgram(
      "sh",
      ["-c", command.replace("npx matchyard", 'node "$0"'), MAIN],
      { cwd: ROOT },
    );
    expect(code, stderr).toBe(0);
    expect(stdout).toContain(quoted);
  }
});

test.each(["sidecar", "serve sidecar"])("%s --help lists the flags, and is no error", async (command) => {
  const answer = await runProgram(process.execPath, [MAIN, ...command.split(" "), "--help"]);
  expect(answer).toMatchObject({ code: 0, stdout: expect.stringContaining("--grpc-port") });
});
