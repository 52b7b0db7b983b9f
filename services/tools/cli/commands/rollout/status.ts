import { durationMs } from "../../../../../shared/agones/schedule.ts";
import type { RolloutStatus } from "../../../../../shared/domain/rollout-status.ts";
import { systemClock } from "../../../../../shared/support/clock.ts";
import { UserError } from "../../../../../shared/support/errors.ts";
import { quote } from "../../../../../shared/support/quote.ts";
import type { GlobalOptions } from "../../endpoints.ts";
import { note, printData, say } from "../../output.ts";
import { rolloutClient } from "./client.ts";
import { watchRollout } from "./watch.ts";

interface StatusOptions extends GlobalOptions {
  timeout: string;
  watch: boolean;
  output?: "json" | "yaml";
}

function parseTimeout(text: string): number {
  const timeoutMs = durationMs(text);
  if (timeoutMs === undefined || timeoutMs < 0) {
    throw new UserError(`--timeout takes a duration with its unit, such as 90s, 10m or 1h30m, not ${quote(text)}`);
  }
  return timeoutMs === 0 ? Infinity : timeoutMs;
}

export async function showStatus(words: string[], options: StatusOptions): Promise<void> {
  const { timeout, watch, output } = options;
  const timeoutMs = parseTimeout(timeout);
  const { fleet, call } = await rolloutClient(words, options);
  const name = `fleet "${fleet.name}"`;
  const read = (timeoutMs?: number) => call<RolloutStatus>("", { timeoutMs });
  // With `-o`, standard output holds the last status and nothing else.
  const tell = output ? note : say;
  const onProgress = (message: string) => tell(`Waiting for ${name} rollout to finish: ${message}`);
  const onOutage = (cause: string) => note(`Waiting for the api: ${cause}`);

  const status = await (watch ? watchRollout({ clock: systemClock, timeoutMs, read, onProgress, onOutage }) : read());
  if (output) await printData(status, output);
  const cause = `(${status.reason}): ${status.message}`;
  if (status.phase === "Complete") return tell(`${name} successfully rolled out`);
  if (status.phase === "Failed") throw new UserError(`the rollout of ${name} failed ${cause}`);
  if (watch) throw new UserError(`timed out after ${timeout} waiting for the rollout of ${name} ${cause}`);
  throw new UserError(`the rollout of ${name} is not complete ${cause}`);
}
