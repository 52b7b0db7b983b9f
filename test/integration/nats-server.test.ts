import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { connect } from "nats";
import { expect, onTestFinished, test } from "vitest";
import { findNatsServer } from "../../infra/nats/find.ts";
import { startNatsServer } from "../../infra/nats/server.ts";
import { temporaryFolder } from "../support/folders.ts";

test("the server takes any folder and token, and says why it cannot start", async () => {
  const directory = temporaryFolder(`it's "ü" $HOME \\n #{`);
  const token = `a "b" \\ $c #d`;
  const program = await findNatsServer();
  const server = await startNatsServer({ program, directory, token });
  onTestFinished(() => server.stop());

  const connection = await connect({ servers: server.url, token });
  expect(connection.info).toMatchObject({ host: "127.0.0.1", max_payload: 8 * 2 ** 20, jetstream: true });
  await (await connection.jetstreamManager()).streams.add({ name: "kept" });
  await connection.close();
  expect(existsSync(join(directory, "jetstream/$G/streams/kept"))).toBe(true);
  expect(statSync(join(directory, "nats.conf")).mode & 0o777).toBe(0o600);
  expect(readFileSync(join(directory, "nats.conf"), "utf8")).toContain("sync_interval: always");

  const second = { program, directory: temporaryFolder(), token };
  await expect(startNatsServer({ ...second, port: server.port })).rejects.toThrow("address already in use");
  await expect(startNatsServer({ ...second, program: join(directory, "absent") })).rejects.toThrow("ENOENT");
});
