import { randomUUID } from "node:crypto";
import { createLogger } from "../../../shared/service/logger.ts";
import { aborted, stopSignal } from "../../../shared/service/signals.ts";
import { systemClock as clock, sleep } from "../../../shared/support/clock.ts";
import { UserError } from "../../../shared/support/errors.ts";
import type { Flags } from "../flags.ts";
import { openFronts } from "../fronts.ts";
import { Ports } from "../ports.ts";
import { compareCalls } from "./checklist.ts";
import { defaultServer } from "./default-server.ts";
import { LocalSdk } from "./local-sdk.ts";
import { localOptions } from "./options.ts";

function requireCalls(expected: ReadonlySet<string>, seen: ReadonlySet<string>): void {
  const faults = Object.entries(compareCalls(expected, seen))
    .filter(([, names]) => names.length > 0)
    .map(([fault, names]) => `${fault} calls: ${names.join(", ")}`);
  if (faults.length > 0) throw new UserError(`the test failed; ${faults.join("; ")}`);
}

/** Serves `--local` or `--test` until the time-out or a signal. */
export async function serveLocally(flags: Flags): Promise<void> {
  const options = localOptions(flags);
  const { expected, timeoutMs } = options;
  const logger = createLogger(options.logLevel).child({ service: "sidecar", sdk: options.sdkName });
  const file = options.file ? new (await import("./server-file.ts")).ServerFile(options.file) : undefined;
  const server = (await file?.load()) ?? defaultServer(expected ? randomUUID() : "1234", clock.now());
  const sdk = new LocalSdk(server, clock, logger);
  const signal = stopSignal();
  const ended = new AbortController();
  const ports = new Ports();
  const following = file?.follow((saved) => sdk.replace(saved), logger, ended.signal);
  try {
    await sleep(clock, options.delayMs, signal);
    if (!signal.aborted) {
      const endpoints = await openFronts(sdk, ports, options);
      // Whoever started the sidecar may be waiting for this line, whatever the level.
      logger.child({}, { level: "info" }).info({ endpoints }, "ready");
      await (timeoutMs > 0 ? sleep(clock, timeoutMs, signal) : aborted(signal));
    }
  } finally {
    ended.abort();
    ports.close();
    sdk.stop();
    await following;
  }
  if (expected) requireCalls(expected, sdk.seen);
  logger.info(expected ? "the test passed" : "stopped");
}
