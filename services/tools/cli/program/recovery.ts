import type { Command } from "commander";
import { dataFolder } from "../endpoints.ts";
import { examples, withSettings } from "./options.ts";

export function addRecoveryCommands(program: Command): void {
  const command = (name: string) =>
    withSettings(program.command(name))
      .option("--dry-run", "say what would be done, and change nothing")
      .option("--force", "replace a log in which no damage is found")
      .option("--discard-newer", "treat records that only a newer release can read as damage")
      .option("--save <file>", "where the old log's records go (default: beside the witness)");
  const run = async (options: object) =>
    (await import("../../recovery/recover.ts")).recover({ ...options, data: dataFolder(program.opts()) });
  program.commandsGroup("After damage to the log:");
  command("recover")
    .description("begin a new log from what is left of a damaged one, and keep the matches running")
    .option("--from <file>", "begin from an export instead")
    .addHelpText("after", examples("recover --dry-run", "recover --set nats.url=nats://127.0.0.1:4222"))
    .action(run);
  command("restore")
    .description("begin a log from an export, in an empty NATS")
    .argument("<file>", "made by `matchyard export`, without --redact")
    .action((from, options) => run({ ...options, from }));
}
