#!/usr/bin/env node
import { Command } from "commander";
import { UserError } from "../../shared/support/errors.ts";

const collect = (value: string, earlier: string[] = []) => [...earlier, value];

const program = new Command("matchyard");
program
  .command("serve <service>")
  .option("--config <file>", "settings, as YAML or JSON")
  .option("--set <key=value>", "one setting", collect)
  .action(async (name, options) => (await import("./commands/serve.ts")).serve(name, options));

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  console.error(`matchyard: ${error.message}`);
  process.exitCode = 1;
}
