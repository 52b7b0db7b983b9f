import type { Command } from "commander";
import { collect, examples, outputOption, position } from "./options.ts";

export function addHistoryCommands(program: Command): void {
  program.commandsGroup("History:");
  program
    .command("events")
    .description("list what happened, to everything or to one object, even a deleted one")
    .usage("[KIND/NAME] [options]")
    .argument("[kind/name...]")
    .option("-f, --follow", "go on with new events, across restarts")
    .option("--since <time>", 'leave out what came before this time: ISO 8601, or "10m ago"')
    .option("--until <time>", "leave out what came after this time")
    .option("--type <type>", "only events of this type; may be repeated, or separated by commas", collect)
    .option("--fleet <name>", "only this fleet, its sets and its servers")
    .option("--node <name>", "only this node and the servers on it")
    .option("--from <position>", "leave out what came before this position", position)
    .addOption(outputOption("json"))
    .addHelpText(
      "after",
      examples(
        "events fleet/arena",
        'events --node node-1 --since "1h ago"',
        "events --type Allocated --follow -o json",
      ),
    )
    .action(async (words, _, command) =>
      (await import("../commands/events.ts")).events(words, command.optsWithGlobals()),
    );
}
