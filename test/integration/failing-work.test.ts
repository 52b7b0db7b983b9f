import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { start as archivist } from "../../services/archivist/service.ts";
import { serveHealth } from "../../services/tools/launcher/health.ts";
import { Host } from "../../services/tools/launcher/host.ts";
import { BUCKET } from "../../shared/log/bucket.ts";
import { reconcile } from "../../shared/service/reconcile.ts";
import { DEFAULT_SETTINGS } from "../../shared/settings/settings.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { temporaryFolder } from "../support/folders.ts";
import { seriesOf } from "../support/metrics.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, silentLogger } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

/** A process with a health port, in which failures age thirty times as fast. */
async function startProcess(given = {}) {
  const nats = await startNats();
  const log = await joinLog(nats);
  await log.given(readyServer("a"));
  const settings = { ...DEFAULT_SETTINGS, ...nats.settings, ...given };
  const host = await Host.open(settings, silentLogger, new AbortController().signal);
  const faster = vi.spyOn(systemClock, "monotonic").mockImplementation(() => performance.now() * 30);
  const health = await serveHealth(
    settings,
    () => host.notReadyReason,
    () => host.metrics(),
    () => host.complaints,
  );
  onTestFinished(async () => {
    faster.mockRestore();
    health.stop();
    await host.stop();
  });
  async function ready() {
    const answer = await fetch(`${health.url}/ready`);
    return `${answer.status} ${await answer.text()}`;
  }
  const series = async () => seriesOf(await host.metrics());
  return { log, ready, series, start: (name, start) => host.start(name, start, settings) };
}

test("an archivist that cannot store a snapshot is not ready until it can", async () => {
  const { log, ready, series, start } = await startProcess({ "archivist.snapshotSeconds": 0.05 });
  const { streams } = await log.reader.log.connection.jetstreamManager();
  await streams.add({ name: "IN_THE_WAY", subjects: [`$O.${BUCKET}.>`] });
  await start("archivist", archivist);
  await expect.poll(ready).toMatch(/^503 archiving has failed for \d+ s: .*subjects overlap.*\n$/);
  expect(await series()).toMatchObject({ "matchyard_failing_work{component=archivist}": 1 });
  await streams.delete("IN_THE_WAY");
  await expect.poll(ready).toBe("200 ok\n");
  expect(await series()).toMatchObject({ "matchyard_failing_work{component=archivist}": 0 });
});

test("objects and a witness that keep failing are named, and leave the service ready", async () => {
  const folder = join(temporaryFolder(), "missing");
  const { ready, series, start } = await startProcess({ "witness.file": join(folder, "witness.json") });
  await expect.poll(ready).toMatch(/^200 ready, but.*\nwitness: storing the witness has failed for \d+ s: ENOENT/);
  mkdirSync(folder);
  await expect.poll(ready).toBe("200 ok\n");

  const subjects = () => Array.from({ length: 12 }, (_, index) => `gs/default/s${index}`);
  const work = () => Promise.reject(new Error("refused"));
  await start("runtime", async (context) =>
    reconcile(context, { subjects, affectedBy: () => [], work, concurrency: 4 }),
  );
  await expect
    .poll(ready)
    .toMatch(/^200 ready, but.*\n(runtime: work on gs\S+ has failed .*refused\n){10}and 2 more\n$/);
  expect(await series()).toMatchObject({ "matchyard_failing_work{component=runtime}": 12 });
});
