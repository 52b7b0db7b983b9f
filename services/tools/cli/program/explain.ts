import type { Command } from "commander";
import { examples, outputOption } from "./options.ts";

export function addExplainCommand(program: Command): void {
  program
    .command("explain")
    .description("tell what happened to a game server, node, fleet or set, and why")
    .usage("KIND/NAME [ARCHIVE] | KIND NAME [ARCHIVE] [options]")
    .argument("<kind/name...>", "KIND is gs, node, fleet, gss or fas; it may have been deleted. ARCHIVE is as --file")
    .option("-f, --file <archive>", "read an archive instead of the running stack")
    .option("--since <time>", "leave out earlier lines (ISO 8601, or such as '10m ago')")
    .option("--until <time>", "explain it as it stood then")
    .option("--all", "show every event on a line of its own")
    .addOption(outputOption("json", "yaml"))
    .addHelpText("after", examples("explain gs/example-x7k2p", "explain node/node-1 --since '10m ago'"))
    .action(async (words: string[], _, command) => {
      const subject = words.splice(0, words[0]?.includes("/") ? 1 : 2).join("/");
      if (words.length > 1) command.error("error: give one archive, not two");
      await (await import("../commands/explain.ts")).explainCommand(subject, words[0], command.optsWithGlobals());
    });
}
