import type { Command } from "commander";
import { collect, examples, outputOption } from "./options.ts";

export function addReportCommand(program: Command): void {
  program
    .command("report")
    .description(
      "from a shadow's log: the matches that Agones ended for a node migration, and which a policy would keep",
    )
    .argument("[file]", "an archive made by `export`; without one, the running shadow's log")
    .option("--set <key=value>", "a migration setting to use instead of the logged one; may be repeated", collect)
    .option("--at <time|position>", "stop there instead of at the end")
    .addOption(outputOption("json", "yaml"))
    .addHelpText("after", examples("report", "report shadow.gz --set migration.allocatedGraceSeconds=120 -o json"))
    .action(async (file, _, command) =>
      (await import("../commands/report.ts")).report(file, command.optsWithGlobals()),
    );
}
