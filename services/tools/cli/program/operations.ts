// The commands for rare occasions: a take-over from Agones, drills, upgrades, and recovery.
import { dataFolder } from "../endpoints.ts";
import type { MatchyardCommand } from "./command.ts";

function addTakeoverCommands(program: MatchyardCommand): void {
  program.commandsGroup("Coming from Agones:");
  const takeover = program.command("takeover").description("prepare to replace a running Agones");
  takeover
    .command("check")
    .description(
      "list what would not be adopted, the Helm values to carry over, and what would differ; changes nothing",
    )
    .option("--kubeconfig <file>", "the cluster's kubeconfig (default: KUBECONFIG, or else ~/.kube/config)")
    .option("--release <name>", "Agones's Helm release", "agones")
    .option("--agones-namespace <name>", "the namespace of that release", "agones-system")
    .option("--values <file>", "Agones's Helm values, if Helm did not install it")
    .withOutputFormats("json", "yaml")
    .withExamples("takeover check", "takeover check --values agones-values.yaml -o json")
    .action(async (_options, command) => {
      const { checkTakeover } = await import("../commands/takeover.ts");
      await checkTakeover(command.optsWithGlobals());
    });
}

function addDrillCommands(program: MatchyardCommand): void {
  program.commandsGroup("Drills:");
  const node = program.command("node").description("change a node of a local stack, as a cloud might");
  node
    .command("address")
    .description("replace a node's whole list of addresses; if none is given, the list becomes empty")
    .argument("<name>", "the node, such as node-1")
    .argument("[type=address...]", "TYPE is ExternalDNS, ExternalIP, InternalDNS, InternalIP or Hostname")
    .withExamples("node address node-1 ExternalIP=203.0.113.7 InternalIP=10.0.0.7")
    .action(async (name, addresses) => {
      const { setNodeAddresses } = await import("../commands/node.ts");
      await setNodeAddresses(name, addresses, program.opts());
    });
  node
    .command("replace")
    .description("give a node a new UID, as if its machine had been replaced")
    .argument("<name>", "the node, such as node-1")
    .action(async (name) => {
      const { replaceNode } = await import("../commands/node.ts");
      await replaceNode(name, program.opts());
    });
}

function addFormatCommands(program: MatchyardCommand): void {
  program.commandsGroup("After an upgrade:");
  const format = program
    .command("format")
    .description("show the log's format level, which decides the oldest release that can run on it")
    .withOutputFormats("json", "yaml")
    .action(async () => {
      const { showFormat } = await import("../commands/format.ts");
      await showFormat(format.optsWithGlobals());
    });
  format
    .command("raise")
    .description("raise the format level to the newest; after that, the previous release cannot run on the log")
    .action(async () => {
      const { raiseFormat } = await import("../commands/format.ts");
      await raiseFormat(format.optsWithGlobals());
    });
}

const withRecoveryOptions = (command: MatchyardCommand): MatchyardCommand =>
  command
    .withSettingOptions()
    .option("--dry-run", "say what would be done, but change nothing")
    .option("--force", "replace the log even if no damage is found in it")
    .option("--discard-newer", "treat records that only a newer release can read as damage")
    .option("--save <file>", "where to save the old log's records (default: beside witness.file)");

function addRecoveryCommands(program: MatchyardCommand): void {
  async function runRecovery(options: object): Promise<void> {
    const { recover } = await import("../../recovery/recover.ts");
    await recover({ ...options, data: dataFolder(program.opts()) });
  }

  program.commandsGroup("After damage to the log:");
  withRecoveryOptions(program.command("recover"))
    .description("begin a new log from what is left of a damaged one, and keep the matches running")
    .option("--from <file>", "begin from an archive made by `export` instead")
    .withExamples("recover --dry-run", "recover --set nats.url=nats://127.0.0.1:4222")
    .action(runRecovery);
  withRecoveryOptions(program.command("restore"))
    .description("begin a log from an archive, in an empty NATS")
    .argument("<file>", "an archive made by `export`, without --redact")
    .action((from, options) => runRecovery({ ...options, from }));
}

export function addOperationCommands(program: MatchyardCommand): void {
  addTakeoverCommands(program);
  addDrillCommands(program);
  addFormatCommands(program);
  addRecoveryCommands(program);
}
