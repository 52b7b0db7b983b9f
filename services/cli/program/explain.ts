import type { Command } from "commander";
import { examples, outputOption } from "./options.ts";

export function addExplainCommand(program: Command): void {
  program
    .command("explain")
    .description("tell what happened to a game server, node, fleet or set, and why")
    .argument("<kind/name>", "gs/NAME, node/NAME, fleet/NAME, gss/NAME or fas/NAME; it may have been deleted")
    .argument("[archive]", "the same as --file")
    .option("-f, --file <archive>", "read an archive instead of the running stack")
    .option("--since <time>", "leave out earlier lines (ISO 8601, or such as '10m ago')")
    .option("--until <time>", "explain it as it stood then")
    .option("--all", "show every event on a line of its own")
    .addOption(outputOption("json", "yaml"))
    .addHelpText("after", examples("explain gs/example-x7k2p", "explain node/node-1 --since '10m ago'"))
    .action(async (subject, archive, _, command) =>
      (await import("../commands/explain.ts")).explainCommand(subject, archive, command.optsWithGlobals()),
    );
}
