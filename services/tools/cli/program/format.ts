import type { Command } from "commander";
import { outputOption } from "./options.ts";

export function addFormatCommands(program: Command): void {
  const format = program
    .commandsGroup("After an upgrade:")
    .command("format")
    .description("show the log's format level, or raise it")
    .addOption(outputOption("json", "yaml"))
    .action(async () => (await import("../commands/format.ts")).showFormat(format.optsWithGlobals()));
  format
    .command("raise")
    .description("raise it to the newest; after that, the previous release cannot run on the log")
    .action(async () => (await import("../commands/format.ts")).raiseFormat(format.optsWithGlobals()));
}
