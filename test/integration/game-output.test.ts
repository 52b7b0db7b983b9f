// A crashed game's last output can hold secrets.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { serverManifest } from "../support/manifests.ts";
import { startStack } from "../support/stack.ts";

const SECRET = "hunter2";
const containers = [{ name: "game", command: ["sh", "-c", 'echo "password: hunter$((1 + 1))"; exit 3'] }];

async function afterCrash(set) {
  const stack = await startStack({ set, files: [serverManifest({ template: { spec: { containers } } })] });
  await expect.poll(async () => (await stack.get("gs/arena")).status.state).toBe("Unhealthy");
  const read = async (path, token) =>
    (await fetch(`${stack.endpoints.api}/v1/${path}`, { headers: { authorization: `Bearer ${token}` } })).text();
  return { stack, read };
}

test("it is kept from the read-only token, from exports and from the services' own logs", async () => {
  const { stack, read } = await afterCrash();
  const { token, readToken } = stack.endpoints;
  for (const path of ["gs", "gs/arena", "events", "archive"]) {
    expect(await read(path, token), path).toContain(SECRET);
    const text = await read(path, readToken);
    expect([text.includes(SECRET), text.includes("(withheld)")], path).toEqual([false, true]);
  }

  const file = join(stack.data, "export.gz");
  const exported = async (...flags) => {
    await stack.cli("export", file, ...flags);
    expect(await stack.cli("replay", file, "--verify")).toMatchObject({ code: 0 });
    return String(gunzipSync(readFileSync(file))).includes(SECRET);
  };
  expect([await exported(), await exported("--with-output")]).toEqual([false, true]);
  expect(stack.output.stderr).not.toContain(SECRET);
});

test("a setting keeps it out of the log", async () => {
  const { stack, read } = await afterCrash({ "gameservers.logOutput": false });
  const archive = await read("archive", stack.endpoints.token);
  expect([archive.includes(SECRET), archive.includes('"exitCode":3')]).toEqual([false, true]);
});
