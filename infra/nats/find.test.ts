import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../shared/service/listen.ts";
import { temporaryFolder } from "../../test/support/folders.ts";
import { buildName, mainDebianMirror, officialRelease } from "./download.ts";
import { findNatsServer } from "./find.ts";
import { SHIPPED } from "./program.ts";

const { version: VERSION } = SHIPPED;
const BUILD = buildName(VERSION);

/** A program that only tells a version. */
function programIn(folder, version) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "nats-server"), `#!/bin/sh\necho "nats-server: v${version}"\n`, { mode: 0o755 });
  return folder;
}

async function releaseServer(sums = (sum) => `${"0".repeat(64)}  other.zip\n${sum}  ${BUILD}.tar.gz\n`) {
  const folder = temporaryFolder();
  programIn(join(folder, BUILD), VERSION);
  const archive = execFileSync("tar", ["-czf", "-", BUILD], { cwd: folder });
  const files = {
    [`/download/v${VERSION}/SHA256SUMS`]: sums(createHash("sha256").update(archive).digest("hex")),
    [`/download/v${VERSION}/${BUILD}.tar.gz`]: archive,
  };
  const requests = [];
  const server = createServer(({ url }, response) => {
    requests.push(url);
    response.writeHead(files[url] ? 200 : 404).end(files[url]);
  });
  onTestFinished(() => server.close().closeAllConnections());
  return { requests, source: officialRelease(`http://${await listen(server, "127.0.0.1", 0, "port")}`, VERSION) };
}

const broken = { name: "a broken source", fetch: () => Promise.reject(new Error("it is away")) };

test("PATH comes first, and a server that is too old is passed over", async () => {
  const [old, good] = ["2.9.25", "2.10.0"].map((version) => programIn(temporaryFolder(), version));
  const cache = temporaryFolder();
  programIn(join(cache, "matchyard", VERSION), "3.0.0");
  const find = (...path) =>
    findNatsServer({ environment: { PATH: path.join(delimiter), XDG_CACHE_HOME: cache }, sources: [] });

  expect(await find(old, good)).toBe(join(good, "nats-server"));
  expect(await find(old)).toBe(join(cache, "matchyard", VERSION, "nats-server"));
});

test("the release is fetched, also by several at once, and then comes from the cache", async () => {
  const { source, requests } = await releaseServer();
  const cache = temporaryFolder("it's a cache ");
  const find = () => findNatsServer({ environment: { XDG_CACHE_HOME: cache }, sources: [broken, source] });

  const paths = await Promise.all([find(), find(), find()]);
  expect(paths).toEqual(Array(3).fill(join(cache, "matchyard", VERSION, "nats-server")));
  expect(execFileSync(paths[0], { encoding: "utf8" })).toBe(`nats-server: v${VERSION}\n`);
  expect(readdirSync(join(cache, "matchyard", VERSION))).toEqual(["nats-server"]);

  requests.length = 0;
  expect(await find()).toBe(paths[0]);
  expect(requests).toEqual([]);
});

test("the server that an earlier release fetched serves only if no current one can be had", async () => {
  const cache = temporaryFolder();
  const earlier = programIn(join(cache, "matchyard"), "2.10.27");
  const find = (source) => findNatsServer({ environment: { XDG_CACHE_HOME: cache }, sources: [source] });

  expect(await find(broken)).toBe(join(earlier, "nats-server"));
  expect(await find((await releaseServer()).source)).toBe(join(earlier, VERSION, "nats-server"));
});

test.each([
  [`${"0".repeat(64)}  ${BUILD}.tar.gz\n`, "does not match its published checksum"],
  ["<html>Sign in</html>", "no checksum is published"],
  [undefined, "SHA256SUMS: status 404"],
])("with the checksums %j nothing is kept, and the error tells what was tried", async (sums, cause) => {
  const { source } = await releaseServer(() => sums);
  const environment = { PATH: programIn(temporaryFolder(), "2.9.10"), XDG_CACHE_HOME: temporaryFolder() };

  const { message } = await findNatsServer({ environment, sources: [broken, source] }).catch((error) => error);

  for (const part of ["2.9.10, older than 2.10", "a broken source: it is away", cause, "Install it", "nats.url"]) {
    expect(message).toContain(part);
  }
  expect(readdirSync(join(environment.XDG_CACHE_HOME, "matchyard", VERSION))).toEqual([]);
});

test("Debian's mirror is told from the other archives that apt knows", () => {
  const others = [
    "https://vendor.example/linux/debian/ bookworm stable",
    "http://mirror.example/debian-security/ bookworm-security main",
    "http://mirror.example/ubuntu/ noble main",
  ].join("\n");
  expect(mainDebianMirror(others)).toBeUndefined();
  expect(mainDebianMirror(`${others}\nhttp://mirror.example/debian/ bookworm main`)).toBe(
    "http://mirror.example/debian/",
  );
});
