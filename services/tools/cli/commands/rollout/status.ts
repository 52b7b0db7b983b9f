import { durationMs } from "../../../../../shared/agones/schedule.ts";
import type { RolloutStatus } from "../../../../../shared/domain/rollout-status.ts";
import { systemClock } from "../../../../../shared/support/clock.ts";
import { UserError } from "../../../../../shared/support/errors.ts";
import { quote } from "../../../../../shared/support/quote.ts";
import type { GlobalOptions } from "../../endpoints.ts";
import { note, printData, say } from "../../output.ts";
import { rolloutClient } from "./client.ts";
import { watchForFailure, watchRollout } from "./watch.ts";

interface StatusOptions extends GlobalOptions {
  timeout: string;
  soak: string;
  watch: boolean;
  output?: "json" | "yaml";
}

function parseDuration(text: string, flag: string): number {
  const parsedMs = durationMs(text);
  if (parsedMs === undefined || parsedMs < 0) {
    throw new UserError(`${flag} takes a duration with its unit, such as 90s, 10m or 1h30m, not ${quote(text)}`);
  }
  return parsedMs;
}

export async function showStatus(words: string[], options: StatusOptions): Promise<void> {
  const { timeout, soak, watch, output } = options;
  const timeoutMs = parseDuration(timeout, "--timeout") || Infinity;
  const soakMs = parseDuration(soak, "--soak");
  const { fleet, call } = await rolloutClient(words, options);
  const name = `fleet "${fleet.name}"`;
  const read = (timeoutMs?: number) => call<RolloutStatus>("", { timeoutMs });
  // With `-o`, standard output holds the last status and nothing else.
  const tell = output ? note : say;
  const onProgress = (message: string) => tell(`Waiting for ${name} rollout to finish: ${message}`);
  const onOutage = (cause: string) => note(`Waiting for the api: ${cause}`);

  const watching = { clock: systemClock, timeoutMs, read, onProgress, onOutage };
  let status = await (watch ? watchRollout(watching) : read());
  if (status.phase === "Complete" && soakMs > 0) {
    tell(`Watching ${name} for ${soak}, in case its servers crash`);
    status = (await watchForFailure({ ...watching, timeoutMs: soakMs })) ?? status;
  }
  if (output) await printData(status, output);
  const cause = `(${status.reason}): ${status.message}`;
  if (status.phase === "Complete") return tell(`${name} successfully rolled out`);
  if (status.phase === "Failed") throw new UserError(`the rollout of ${name} failed ${cause}`);
  if (watch) throw new UserError(`timed out after ${timeout} waiting for the rollout of ${name} ${cause}`);
  throw new UserError(`the rollout of ${name} is not complete ${cause}`);
}
