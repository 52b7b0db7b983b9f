// The sidecar's modes that need no stack: `--local` and `--test`.
import { randomUUID } from "node:crypto";
import { createLogger } from "../../../shared/service/logger.ts";
import { aborted, stopSignal } from "../../../shared/service/signals.ts";
import { systemClock as clock, sleep } from "../../../shared/support/clock.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { quote } from "../../../shared/support/quote.ts";
import type { Flags } from "../flags.ts";
import { type CommonOptions, commonOptions, seconds } from "../options.ts";
import { Ports, serveSdk } from "../ports.ts";
import { CALL_NAMES, compareCalls } from "./checklist.ts";
import { defaultServer, LocalSdk } from "./local-sdk.ts";

interface LocalOptions extends CommonOptions {
  file?: string;
  /** The calls that the game must make, in test mode. */
  expected?: ReadonlySet<string>;
  sdkName?: string;
  /** 0 means no end. */
  timeoutMs: number;
}

function expectedCalls(flags: Flags): Set<string> {
  const names = flags
    .required("test")
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  const unknown = names.find((name) => !CALL_NAMES.includes(name));
  if (unknown) flags.refuse("test", `has no call ${quote(unknown)}; choose from ${CALL_NAMES.join(", ")}`);
  return new Set(names);
}

/** As in Agones, `--local` beats `--test`, and only `--local` reads a file. */
const localOptions = (flags: Flags): LocalOptions => ({
  ...commonOptions(flags),
  ...(flags.isOn("local") ? { file: flags.get("file") } : { expected: expectedCalls(flags) }),
  sdkName: flags.get("sdk-name"),
  timeoutMs: seconds(flags, "timeout") * 1_000,
});

function requireCalls(expected: ReadonlySet<string>, seen: ReadonlySet<string>): void {
  const faults = Object.entries(compareCalls(expected, seen))
    .filter(([, names]) => names.length > 0)
    .map(([fault, names]) => `${fault} calls: ${names.join(", ")}`);
  if (faults.length > 0) throw new UserError(`the test failed; ${faults.join("; ")}`);
}

/** Loaded on demand, since it brings the YAML parser and zod with it. */
async function openServerFile(path: string) {
  const { ServerFile } = await import("./server-file.ts");
  return new ServerFile(path);
}

/** Serves `--local` or `--test` until the time-out or a signal. */
export async function serveLocally(flags: Flags): Promise<void> {
  const options = localOptions(flags);
  const { expected, timeoutMs } = options;
  const logger = createLogger(options.logLevel).child({ service: "sidecar", sdk: options.sdkName });
  const file = options.file ? await openServerFile(options.file) : undefined;
  const server = (await file?.load()) ?? defaultServer(expected ? randomUUID() : "1234", clock.now());
  const sdk = new LocalSdk(server, clock, logger);
  const signal = stopSignal();
  const ended = new AbortController();
  const ports = new Ports();
  const following = file?.follow((saved) => sdk.replace(saved), logger, ended.signal);
  try {
    await sleep(clock, options.delayMs, signal);
    if (!signal.aborted) {
      const endpoints = await serveSdk(sdk, ports, options);
      // Whoever started the sidecar may be waiting for this line, whatever the level.
      logger.child({}, { level: "info" }).info({ endpoints }, "ready");
      if (timeoutMs > 0) await sleep(clock, timeoutMs, signal);
      else await aborted(signal);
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
