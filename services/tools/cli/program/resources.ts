import { type Command, Option } from "commander";
import { collect, examples, outputOption, trueOrFalse, wholeNumber } from "./options.ts";

const FILES = [
  "-f, --filename <file>",
  "manifests: a file, a folder, or - for standard input; may be repeated",
] as const;
const SELECTOR = ["-l, --selector <labels>", "a label selector, such as mode=duel,region in (eu,us)"] as const;

const dryRun = (description: string) =>
  new Option("--dry-run [mode]", description).choices(["client", "server", "none"]);

export function addResourceCommands(program: Command): void {
  program.commandsGroup("Fleets and game servers:");
  program
    .command("apply")
    .description("create or update what manifests describe")
    .requiredOption(...FILES, collect)
    .addOption(dryRun("check, and say what would change"))
    .addHelpText("after", examples("apply -f fleet.yaml", "apply -f manifests/ -n staging --dry-run"))
    .action(async (_, command) => (await import("../commands/apply.ts")).apply(command.optsWithGlobals()));
  program
    .command("get")
    .description("show game servers (gs), sets (gss), fleets, autoscalers (fas), allocation policies (gsap) or nodes")
    .usage("KIND [NAME...] | KIND/NAME... [options]")
    .argument("<kind...>")
    .option("-A, --all-namespaces", "look in every namespace")
    .option(...SELECTOR)
    .addOption(outputOption("json", "yaml", "wide", "name"))
    .addHelpText("after", examples("get gs -l agones.dev/fleet=arena", "get fleet arena -o json"))
    .action(async (words, _, command) => (await import("../commands/get.ts")).get(words, command.optsWithGlobals()));
  program
    .command("scale")
    .description("set the size of a fleet or set; Allocated and Reserved servers stay")
    .usage("KIND NAME --replicas N [options]")
    .argument("<kind...>")
    .requiredOption("--replicas <count>", "the new size", wholeNumber)
    .addHelpText("after", examples("scale fleet arena --replicas 10"))
    .action(async (words, _, command) =>
      (await import("../commands/scale.ts")).scale(words, command.optsWithGlobals()),
    );
  program
    .command("delete")
    .description("delete autoscalers or policies; or game servers, sets or fleets, which ends their matches")
    .usage("KIND NAME... | KIND/NAME... | KIND -l LABELS | KIND --all | -f FILE [options]")
    .argument("[kind...]")
    .option(...FILES, collect)
    .option(...SELECTOR)
    .option("--all", "everything of that kind in the namespace")
    .option("--ignore-not-found", "succeed if it is already gone")
    .addOption(dryRun("say what would be deleted, and how many matches would end"))
    .option("--wait [true|false]", "wait until it is gone", trueOrFalse, true)
    .addHelpText("after", examples("delete fleet arena", "delete -f fleet.yaml --wait=false"))
    .action(async (words, _, command) =>
      (await import("../commands/delete.ts")).remove(words, command.optsWithGlobals()),
    );
  program
    .command("allocate")
    .description("take a Ready game server for a match")
    .option("-f, --filename <file>", "a GameServerAllocation, or - for standard input")
    .option("--fleet <name>", "take it from this fleet")
    .option(...SELECTOR)
    .option("--label <key=value>", "a label to put on it; may be repeated", collect)
    .option("--annotation <key=value>", "an annotation to put on it; may be repeated", collect)
    .option("--scheduling <strategy>", "Packed (the default) or Distributed")
    .option("--idempotency-key <key>", "makes it safe to run again: a repeat gets the first answer")
    .option("--wait <seconds>", "wait this long for capacity")
    .option("--all-or-nothing", "pass over a server on which a counter or list action would be clipped")
    .option("--claim-within <seconds>", "shut the server down unless its game calls Allocate in time")
    .option("--return-metadata <which>", "all (the default), none, or key prefixes with commas between them")
    .addOption(outputOption("json", "yaml", "name"))
    .addHelpText("after", examples("allocate --fleet arena --label mode=duel", "allocate -f allocation.yaml -o json"))
    .action(async (_, command) => (await import("../commands/allocate.ts")).allocate(command.optsWithGlobals()));
}
