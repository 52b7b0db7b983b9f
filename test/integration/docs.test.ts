import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/folders.ts";
import { environmentFor, MAIN } from "../support/services.ts";
import { gamePorts, launch, runProgram } from "../support/stack.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const read = (file) => readFileSync(join(ROOT, file), "utf8");

const PAGES = readdirSync(join(ROOT, "docs"), { recursive: true })
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);

function linksOf(from) {
  const links = read(from).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g);
  return [...links].map(([, path, anchor]) => ({ from, to: path ? join(dirname(from), path) : from, anchor }));
}

const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");
const anchorsOf = (file) => [...read(file).matchAll(/^#+ (.*)/gm)].map(([, heading]) => anchorOf(heading));

test("every link leads to its file and its heading", () => {
  const links = ["README.md", "CONTRIBUTING.md", "SECURITY.md", ...PAGES].flatMap(linksOf);
  expect(links.filter(({ to }) => !existsSync(join(ROOT, to)))).toEqual([]);
  const toHeadings = links.filter(({ anchor }) => anchor);
  expect(toHeadings).not.toEqual([]);
  expect(toHeadings.filter(({ to, anchor }) => !anchorsOf(to).includes(anchor))).toEqual([]);
});

test("the index lists every page", () => {
  const listed = ["docs/README.md", ...linksOf("docs/README.md").map(({ to }) => to)];
  expect(PAGES.filter((page) => !listed.includes(page))).toEqual([]);
});

test("the paths that CONTRIBUTING.md names exist", () => {
  const paths = read("CONTRIBUTING.md").match(/(?<=`)(services|shared|infra)\/[a-z/.-]+(?=`)/g);
  expect(paths.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});

/** Each block of commands on a page, with the output that is quoted for it. */
function examplesOf(file) {
  const blocks = read(file).split("```sh\n").slice(1);
  return blocks.map((block) => ({
    commands: block.split("\n```")[0],
    quoted: /```text\n(.*?)\n```/s.exec(block)?.[1],
  }));
}

/** Runs this build where the page says `npx matchyard`, which saves npm's start. */
async function runCommands(commands, options) {
  const script = commands.replaceAll("npx matchyard", 'node "$0"');
  const { code, stdout, stderr } = await runProgram("sh", ["-e", "-c", script, MAIN], options);
  expect(code, `${commands}\n${stderr}`).toBe(0);
  return stdout;
}

/** Times, ports and the widths of columns differ from run to run. */
const normalized = (output) =>
  output
    .replace(/\d{4}-[\d-]+T[\d:]+Z/g, "TIME")
    .replace(/:\d{4,5}\b/g, ":PORT")
    .replace(/ +/g, " ");

test("the tutorial's commands print what it quotes", async () => {
  const [start, ...steps] = examplesOf("docs/tutorial.md");
  expect(examplesOf("README.md")[0].commands).toBe(start.commands);
  // Its own folder and ports, so that a developer's clone and running stack are left alone.
  const cwd = temporaryFolder();
  symlinkSync(join(ROOT, "infra"), join(cwd, "infra"));
  const data = join(cwd, "data");
  const env = { ...process.env, ...environmentFor(gamePorts()), MATCHYARD_DATA: data };
  await launch("sh", ["-c", `exec ${start.commands} -- --any-ports`], { data, env, cwd: ROOT }).ready;

  expect(steps.filter(({ quoted }) => quoted)).toHaveLength(7);
  for (const { commands, quoted = "" } of steps) {
    const run = async () => normalized(await runCommands(commands, { env, cwd }));
    // A drill returns before the migration service has reacted to it, and can be repeated.
    if (commands.includes("node address")) await expect.poll(run).toContain(normalized(quoted));
    else expect(await run()).toContain(normalized(quoted));
  }
});

test("the incident page's commands print what it quotes", async () => {
  const examples = examplesOf("docs/how-to/incidents.md").filter(({ quoted }) => quoted);
  expect(examples).toHaveLength(5);
  for (const { commands, quoted } of examples) expect(await runCommands(commands, { cwd: ROOT })).toContain(quoted);
});

test.each(["sidecar", "serve sidecar"])("%s --help lists the flags, and is no error", async (command) => {
  const answer = await runProgram(process.execPath, [MAIN, ...command.split(" "), "--help"]);
  expect(answer).toMatchObject({ code: 0, stdout: expect.stringContaining("--grpc-port") });
});
