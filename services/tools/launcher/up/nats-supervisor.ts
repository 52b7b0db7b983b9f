// Supervises the nats-server of a data folder, which runs unless the settings name another.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Logger } from "pino";
import { z } from "zod";
import { hasFreeSpace } from "../../../../infra/nats/disk.ts";
import { findNatsServer } from "../../../../infra/nats/find.ts";
import { type NatsServer, startNatsServer } from "../../../../infra/nats/server.ts";
import { readJson } from "../../../../shared/local/files.ts";
import { isRunning, processTable } from "../../../../shared/local/process-table.ts";
import { aborted } from "../../../../shared/service/signals.ts";
import { sleep, systemClock } from "../../../../shared/support/clock.ts";
import { messageOf, UserError } from "../../../../shared/support/errors.ts";
import { writePrivateJson } from "./data-folder.ts";

const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 2_000;
const ORPHAN_GRACE_MS = 10_000;
const ORPHAN_POLL_MS = 25;
const FULL_DISK_POLL_MS = 1_000;
/** Enough for a few large records, so that a restart is not followed by the next at once. */
const SPACE_TO_RESUME_BYTES = 2 * 2 ** 20;

const processFile = (directory: string): string => join(directory, "process.json");

const recordedProcess = (directory: string) =>
  readJson(processFile(directory), z.object({ pid: z.int().min(2), started: z.string() }));

/** Where the folder's nats-server listens, if it runs. */
export function runningNatsUrl(directory: string): string | undefined {
  const recorded = recordedProcess(directory);
  if (!recorded || !isRunning(recorded)) return undefined;
  const starts = readFileSync(join(directory, "nats.log"), "utf8").matchAll(/client connections on (\S+)/g);
  return [...starts].at(-1)?.[1];
}

/** Ends the nats-server that a killed `up` left, and no process that has since been given its id. */
export async function stopOrphanedNats(directory: string): Promise<void> {
  const orphan = recordedProcess(directory);
  if (!orphan) return;
  for (const signal of ["SIGTERM", "SIGKILL"]) {
    try {
      if (isRunning(orphan)) process.kill(orphan.pid, signal);
    } catch {
      // It has just ended, or it is another user's, which is reported below.
    }
    const deadline = AbortSignal.timeout(ORPHAN_GRACE_MS);
    while (isRunning(orphan) && !deadline.aborted) await sleep(systemClock, ORPHAN_POLL_MS);
  }
  if (isRunning(orphan)) throw new UserError(`cannot stop the nats-server of an earlier run (process ${orphan.pid})`);
  rmSync(processFile(directory), { force: true });
}

export interface SuperviseNatsOptions {
  directory: string;
  token: string;
  logger: Logger;
  /** Interrupts the first start. Afterwards only `stop` ends the server, as the services need it while they stop. */
  signal: AbortSignal;
}

/** Runs nats-server until `stop`, starting it again on the same port whenever it dies, and after a full disk. */
export async function superviseNats(options: SuperviseNatsOptions): Promise<{ url: string; stop(): Promise<void> }> {
  const { directory, token, logger } = options;
  const onFetch = (source: string) => console.error(`Fetching nats-server from ${source}`);
  const program = await findNatsServer({ signal: options.signal, onFetch });
  const onSpawn = (pid: number) => writePrivateJson(processFile(directory), processTable.find(pid) ?? {});
  const start = (signal: AbortSignal, port?: number) =>
    startNatsServer({ program, directory, token, port, detached: true, signal, onSpawn });

  let server = await start(options.signal);
  const stopping = new AbortController();
  const { signal } = stopping;

  async function restartWithBackoff(): Promise<void> {
    let backoffMs = FIRST_BACKOFF_MS;
    for (;;) {
      await sleep(systemClock, backoffMs, signal);
      if (signal.aborted) return;
      try {
        server = await start(signal, server.port);
        return;
      } catch (error) {
        if (!signal.aborted) logger.error({ cause: messageOf(error) }, "nats-server did not start; retrying");
      }
      backoffMs = Math.min(backoffMs * 2, LONGEST_BACKOFF_MS);
    }
  }

  async function restartWheneverItEnds(): Promise<void> {
    const stopped = aborted(signal);
    while (!signal.aborted) {
      const cause = await Promise.race([server.ended, stopped]);
      if (signal.aborted) return;
      logger.warn({ cause }, "nats-server ended; starting it again");
      await restartWithBackoff();
    }
  }

  /** This only stops the server. `restartWheneverItEnds` then starts the next. */
  async function stopAfterFullDisk(): Promise<void> {
    let lastStopped: NatsServer | undefined;
    while (!signal.aborted) {
      const current = server;
      try {
        const isStuck = current !== lastStopped && (await current.hasMetFullDisk());
        if (isStuck && hasFreeSpace(directory, SPACE_TO_RESUME_BYTES)) {
          logger.warn(
            "the disk was full and has room again; stopping nats-server, which stores nothing until restarted",
          );
          lastStopped = current;
          await current.stop();
        }
      } catch (error) {
        logger.debug({ cause: messageOf(error) }, "cannot tell whether nats-server has met a full disk");
      }
      await sleep(systemClock, FULL_DISK_POLL_MS, signal);
    }
  }

  const supervising = Promise.all([restartWheneverItEnds(), stopAfterFullDisk()]);
  return {
    url: server.url,
    async stop() {
      stopping.abort();
      await supervising;
      await server.stop();
      rmSync(processFile(directory), { force: true });
    },
  };
}
