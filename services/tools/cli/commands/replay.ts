import { listViews } from "../../../../shared/domain/views.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { parseUntil } from "../../replay/moment.ts";
import { stateAt } from "../../replay/state-at.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { withTightHeap } from "../heap.ts";
import { print, printData } from "../output.ts";
import { openRecording } from "../recordings.ts";
import { viewTable } from "../tables.ts";

export interface ReplayOptions extends GlobalOptions {
  at?: string;
  verify?: boolean;
  html?: string;
  unredacted?: boolean;
  /** Each is KEY=VALUE. */
  set?: string[];
  output?: "json" | "yaml" | "wide";
}

export const replay = (file: string | undefined, options: ReplayOptions): Promise<void> =>
  withTightHeap(() => run(file, options));

async function run(file: string | undefined, options: ReplayOptions): Promise<void> {
  if (options.unredacted && options.html === undefined) throw new UserError("--unredacted goes with --html");
  if (options.verify) return (await import("./verify.ts")).verify(file, options);
  if (options.set) return (await import("./what-if.ts")).whatIf(file, { ...options, set: options.set });
  const { at, output, namespace } = options;
  const until = at === undefined ? {} : parseUntil(at);
  const recording = await openRecording(file, options);
  // This machine's clock may be ahead of the log's, and `--at now` must work even so.
  if (file === undefined && until.timeMs !== undefined && until.timeMs <= Date.now()) {
    until.timeMs = Math.min(until.timeMs, recording.endMs);
  }
  if (options.html !== undefined) {
    return (await import("./post-mortem.ts")).writePostMortem(options.html, file, recording, until, options);
  }
  const state = await stateAt(recording, until);
  const gameServers = listViews(state, "gs", { namespace });
  if (output === "json" || output === "yaml") return printData({ gameServers }, output);
  const time = state.position > 0 ? `, ${new Date(state.timeMs).toISOString()}` : "";
  await print(
    `Game servers at position ${state.position}${time}${recording.redacted ? " (redacted)" : ""}: ${gameServers.length}`,
  );
  if (gameServers.length === 0) return;
  await print(viewTable(gameServers, { nowMs: state.timeMs, wide: output === "wide", namespaces: !namespace }));
}
