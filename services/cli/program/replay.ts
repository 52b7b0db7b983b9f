import type { Command } from "commander";
import { examples, outputOption } from "./options.ts";

export function addReplayCommands(program: Command): void {
  program
    .command("replay")
    .description("rebuild the game servers' state from the log")
    .option("--at <time|position>", "stop there instead of at the end")
    .addOption(outputOption("json", "yaml", "wide"))
    .addHelpText("after", examples("replay --at 42", "replay --at 2026-03-01T18:30:00Z -o json"))
    .action(async (_, command) => (await import("../commands/replay.ts")).replay(command.optsWithGlobals()));
}
