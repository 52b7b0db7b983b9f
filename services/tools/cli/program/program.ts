// This folder declares only the names, flags and help of the commands. Each imports its code when it runs, so that
// the command line starts quickly.
import { createRequire } from "node:module";
import { escapeControlsInLines } from "../../../../shared/support/quote.ts";
import { DEFAULT_DATA } from "../endpoints.ts";
import { addBacktestCommand } from "./backtest.ts";
import { MatchyardCommand } from "./command.ts";
import { addHistoryCommands } from "./history.ts";
import { addOperationCommands } from "./operations.ts";
import { addResourceCommands } from "./resources.ts";
import { addRolloutCommands } from "./rollout.ts";
import { addRunningCommands } from "./running.ts";
import { addSelfCommands } from "./self.ts";
import { inCommanderSpelling } from "./spellings.ts";

export function buildProgram({ version, description }: { version: string; description: string }): MatchyardCommand {
  const program = new MatchyardCommand("matchyard")
    .description(description)
    .version(version)
    .option("--data <dir>", `the folder of a local stack (or set MATCHYARD_DATA; default: ${DEFAULT_DATA})`)
    .option("--server <url>", "talk to the api at this URL, not to a local stack (or set MATCHYARD_SERVER)")
    .option("--token <token>", "the api's token; prefer MATCHYARD_TOKEN, since other users can see flags")
    .option("-n, --namespace <name>", "the namespace (default: default)")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(escapeControlsInLines(text)) })
    .showHelpAfterError("(--help shows the usage)");
  addRunningCommands(program);
  addResourceCommands(program);
  addRolloutCommands(program);
  addHistoryCommands(program);
  addBacktestCommand(program);
  addOperationCommands(program);
  addSelfCommands(program);
  return program;
}

export async function runProgram(argv: string[]): Promise<void> {
  // The path is relative to the built file, under dist/.
  const manifest = createRequire(import.meta.url)("../../../../../package.json");
  const program = buildProgram(manifest);
  // A completion script sends a half-typed line, which must not be parsed as a command.
  if (argv[0] === "complete") return (await import("../completion.ts")).printCompletions(program, argv.slice(2));
  await program.parseAsync(inCommanderSpelling(program, argv), { from: "user" });
}
