import { once } from "node:events";
import { createServer } from "node:net";
import { expect, test } from "vitest";
import { temporaryFolder } from "../../../../test/support/folders.ts";
import { lastingPort } from "../../../../test/support/ports.ts";
import { previousApiPort, savePort } from "./saved-ports.ts";

test("the api gets its earlier port if that is free, and otherwise any", async () => {
  const data = temporaryFolder();
  const port = await lastingPort();
  expect(await previousApiPort(data, "127.0.0.1")).toBe(0);
  savePort(data, "api", `http://127.0.0.1:${port}`);

  const squatter = createServer().listen(port, "127.0.0.1");
  await once(squatter, "listening");
  const whileTaken = await previousApiPort(data, "127.0.0.1");
  await once(squatter.close(), "close");
  expect(whileTaken).toBe(0);
  expect(await previousApiPort(data, "127.0.0.1")).toBe(port);
});
