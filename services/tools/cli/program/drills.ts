import type { Command } from "commander";
import { examples } from "./options.ts";

export function addDrillCommands(program: Command): void {
  const node = program.commandsGroup("Drills:").command("node").description("change a local node, as a cloud might");
  node
    .command("address")
    .description("set a node's whole list of addresses; with none given, empty it")
    .argument("<name>")
    .argument("[type=address...]", "TYPE is ExternalDNS, ExternalIP, InternalDNS, InternalIP or Hostname")
    .addHelpText("after", examples("node address node-1 ExternalIP=203.0.113.7 InternalIP=10.0.0.7"))
    .action(async (name, words) => (await import("../commands/node.ts")).setAddresses(name, words, program.opts()));
  node
    .command("replace")
    .description("give a node a new UID, as if its machine had been replaced")
    .argument("<name>")
    .action(async (name) => (await import("../commands/node.ts")).replace(name, program.opts()));
}
