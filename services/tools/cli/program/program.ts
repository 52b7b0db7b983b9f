// Only names, flags and help are loaded here. Each command imports its work when it runs.

import { createRequire } from "node:module";
import { Command } from "commander";
import { escapeControlsInLines } from "../../../../shared/support/terminal.ts";
import { DEFAULT_DATA } from "../endpoints.ts";
import { addDrillCommands } from "./drills.ts";
import { addExplainCommand } from "./explain.ts";
import { addFormatCommands } from "./format.ts";
import { addHistoryCommands } from "./history.ts";
import { addRecoveryCommands } from "./recovery.ts";
import { addReplayCommands } from "./replay.ts";
import { addReportCommand } from "./report.ts";
import { addResourceCommands } from "./resources.ts";
import { addRunningCommands } from "./running.ts";
import { addTakeoverCommands } from "./takeover.ts";

export function buildProgram(): Command {
  // The path is that of the built file, under dist/.
  const { version, description } = createRequire(import.meta.url)("../../../../../package.json");
  const program = new Command("matchyard")
    .description(description)
    .version(version)
    .option("--data <dir>", `a local stack's folder (MATCHYARD_DATA; default: ${DEFAULT_DATA})`)
    .option("--server <url>", "the api of another stack (MATCHYARD_SERVER)")
    .option("--token <token>", "that api's token (MATCHYARD_TOKEN, which other users cannot see)")
    .option("-n, --namespace <name>", "the namespace (default: default)")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(escapeControlsInLines(text)) })
    .showHelpAfterError("(--help shows the usage)");
  addRunningCommands(program);
  addResourceCommands(program);
  addHistoryCommands(program);
  addExplainCommand(program);
  addReplayCommands(program);
  addReportCommand(program);
  addTakeoverCommands(program);
  addDrillCommands(program);
  addFormatCommands(program);
  addRecoveryCommands(program);
  return program;
}
