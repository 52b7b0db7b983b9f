import type { Command } from "commander";
import { examples, outputOption, position } from "./options.ts";

export function addHistoryCommands(program: Command): void {
  program.commandsGroup("History:");
  program
    .command("events")
    .description("list what happened, to everything or to one object, even a deleted one")
    .usage("[KIND/NAME] [options]")
    .argument("[kind/name...]")
    .option("-f, --follow", "go on with new events, across restarts")
    .option("--from <position>", "leave out what came before this position", position)
    .addOption(outputOption("json"))
    .addHelpText("after", examples("events fleet/arena", "events --follow -o json"))
    .action(async (words, _, command) =>
      (await import("../commands/events.ts")).events(words, command.optsWithGlobals()),
    );
}
