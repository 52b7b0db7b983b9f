import type { Command } from "commander";
import { examples, outputOption } from "./options.ts";

export function addTakeoverCommands(program: Command): void {
  program
    .commandsGroup("Coming from Agones:")
    .command("takeover")
    .description("prepare to replace a running Agones")
    .command("check")
    .description(
      "list what would not be adopted, the Helm values to carry over, and what would differ; changes nothing",
    )
    .option("--kubeconfig <file>", "the cluster (default: KUBECONFIG, or else ~/.kube/config)")
    .option("--release <name>", "Agones's Helm release", "agones")
    .option("--agones-namespace <name>", "the namespace of that release", "agones-system")
    .option("--values <file>", "Agones's values, if Helm did not install it")
    .addOption(outputOption("json", "yaml"))
    .addHelpText("after", examples("takeover check", "takeover check --values agones-values.yaml -o json"))
    .action(async (_, command) => (await import("../commands/takeover.ts")).checkTakeover(command.optsWithGlobals()));
}
