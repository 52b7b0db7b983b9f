// `replay`. Its other modes (--verify, --set and --html) have files of their own, which load only when they are used.
import type { State } from "../../../../shared/domain/state.ts";
import { listViews } from "../../../../shared/domain/views.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { withSmallHeap } from "../../../../shared/support/heap.ts";
import { parseUntil, stateAt } from "../../replay/recording.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { print, printData } from "../output.ts";
import { openRecording } from "../recordings.ts";
import { viewTable } from "../tables.ts";

interface ReplayOptions extends GlobalOptions {
  at?: string;
  verify?: boolean;
  html?: string;
  unredacted?: boolean;
  /** Each is KEY=VALUE. */
  set?: string[];
  output?: "json" | "yaml" | "wide";
}

async function printGameServers(
  state: State,
  isRedacted: boolean,
  { output, namespace }: ReplayOptions,
): Promise<void> {
  const gameServers = listViews(state, "gs", { namespace });
  if (output === "json" || output === "yaml") return printData({ gameServers }, output);
  const time = state.position > 0 ? `, ${new Date(state.timeMs).toISOString()}` : "";
  const redacted = isRedacted ? " (redacted)" : "";
  await print(`Game servers at position ${state.position}${time}${redacted}: ${gameServers.length}`);
  if (gameServers.length === 0) return;
  await print(viewTable(gameServers, { nowMs: state.timeMs, wide: output === "wide", showNamespace: !namespace }));
}

async function run(file: string | undefined, options: ReplayOptions): Promise<void> {
  const { at, html, set } = options;
  if (options.unredacted && html === undefined) throw new UserError("--unredacted goes with --html");
  if (options.verify) {
    const { verify } = await import("./verify.ts");
    return verify(file, options);
  }
  if (set) {
    const { whatIf } = await import("./what-if.ts");
    return whatIf(file, { ...options, set });
  }

  const until = at === undefined ? {} : parseUntil(at);
  const recording = await openRecording(file, options);
  // This machine's clock may be ahead of the log's, and `--at now` must work even so.
  if (file === undefined && until.timeMs !== undefined && until.timeMs <= Date.now()) {
    until.timeMs = Math.min(until.timeMs, recording.endMs);
  }
  if (html !== undefined) {
    const { writePostMortem } = await import("./post-mortem.ts");
    return writePostMortem(html, file, recording, until, options);
  }
  await printGameServers(await stateAt(recording, until), recording.redacted, options);
}

export const replay = (file: string | undefined, options: ReplayOptions): Promise<void> =>
  withSmallHeap(() => run(file, options));
