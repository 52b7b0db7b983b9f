// A log is a shadow's or a control plane's, never both. test/agones/shadow.test.ts tests the recording itself.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { start as startApi } from "../../services/api/service.ts";
import { start as startArchivist } from "../../services/archivist/service.ts";
import { beginRecording } from "../../services/shadow/rules/begin.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startNats } from "../support/nats.ts";
import { environmentFor, joinLog, MAIN, serve } from "../support/services.ts";
import { POLICY } from "../support/shadow.ts";
import { runProgram } from "../support/stack.ts";
import { readyServer } from "../support/world.ts";

const REFUSAL = /a shadow's record of Agones.*delete the volumes/;

async function deletion(log, settings = {}) {
  const { api } = (await log.start("api", startApi, { "api.token": "token", ...settings })).endpoints;
  return runProgram(process.execPath, [MAIN, "delete", "gs", "one", "--server", api, "--token", "token"]);
}

test("nothing acts on a shadow's log, not even a service that was there first", async () => {
  const nats = await startNats();
  const [log, early] = await Promise.all([joinLog(nats), serve("autoscaler", nats)]);
  const exited = once(early.child, "close");
  await log.writer.commit(beginRecording, POLICY);
  expect([(await exited)[0], early.logs.at(-1).msg]).toEqual([1, expect.stringMatching(REFUSAL)]);

  await log.given(readyServer("one"));
  const { position } = log.state;
  const env = { ...process.env, ...environmentFor(nats.settings) };
  const [recovery, deleted, archivist] = await Promise.all([
    runProgram(process.execPath, [MAIN, "recover", "--force"], { env }),
    deletion(log),
    log.start("archivist", startArchivist),
    expect(serve("kube-runtime", nats)).rejects.toThrow(REFUSAL),
  ]);
  expect(recovery).toMatchObject({ code: 1, stderr: expect.stringContaining("is not recovered") });
  expect(deleted).toMatchObject({ code: 1, stderr: expect.stringContaining("is a shadow") });
  expect(await archivist.metrics()).not.toContain("agones_");
  await log.reader.catchUp();
  expect(log.state.position).toBe(position);
});

test("the recorder refuses a controlling log, and a shadow's api refuses changes to any", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  await log.given(readyServer("one"));
  const config = `${temporaryFolder()}/kubeconfig`;
  // It stops before it calls the API server, for which this test's NATS stands.
  const clusters = [{ name: "c", cluster: { server: nats.url.replace("nats:", "https:") } }];
  const contexts = [{ name: "c", context: { cluster: "c", user: "u" } }];
  writeFileSync(config, JSON.stringify({ clusters, contexts, users: [{ name: "u" }], "current-context": "c" }));
  const [deleted] = await Promise.all([
    deletion(log, { "api.shadow": true }),
    expect(serve("shadow", nats, { "kube.config": config })).rejects.toThrow("this log controls game servers"),
  ]);
  expect(deleted.stderr).toContain("is a shadow");
});
