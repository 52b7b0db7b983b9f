import { listViews } from "../../../shared/agones/views.ts";
import { checkRecord, type LogRecord } from "../../../shared/log/record.ts";
import { parseUntil } from "../../replay/moment.ts";
import { type Recording, stateAt } from "../../replay/state-at.ts";
import { findStack, type GlobalOptions, type Stack } from "../endpoints.ts";
import { print, printData } from "../output.ts";
import { openStream } from "../stream.ts";
import { viewTable } from "../tables.ts";

export interface ReplayOptions extends GlobalOptions {
  at?: string;
  output?: "json" | "yaml" | "wide";
}

async function recordingOf(stack: Stack): Promise<Recording> {
  const { logId, position, lines } = await openStream(stack, "records");
  async function* records(): AsyncGenerator<LogRecord> {
    for await (const { position, timeMs, ...record } of lines) {
      yield checkRecord(record, Number(position), Number(timeMs));
    }
  }
  return { logId, position, records: records() };
}

export async function replay(options: ReplayOptions): Promise<void> {
  const { at, output, namespace } = options;
  const until = at === undefined ? {} : parseUntil(at);
  const state = await stateAt(await recordingOf(await findStack(options)), until);
  const gameServers = listViews(state, "gs", { namespace });
  if (output === "json" || output === "yaml") return printData({ gameServers }, output);
  const time = state.position > 0 ? `, ${new Date(state.timeMs).toISOString()}` : "";
  await print(`Game servers at position ${state.position}${time}: ${gameServers.length}`);
  if (gameServers.length === 0) return;
  await print(viewTable(gameServers, { nowMs: state.timeMs, wide: output === "wide", namespaces: !namespace }));
}
