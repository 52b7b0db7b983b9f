// The commands that create objects, or change a part of one.
import { exitCodes } from "../exit-codes.ts";
import { dryRunOption, filesOption, type MatchyardCommand, selectorOption } from "./command.ts";

/** kubectl's code for a `diff` that failed. */
const DIFF_FAILED = 2;

const METADATA_COMMANDS = [
  ["label", "labels", ["label gs/arena-x7k2p tier=gold", "label gs -l mode=duel tier=silver --overwrite"]],
  ["annotate", "annotations", ["annotate fleet arena matchyard.dev/canary=10%", "annotate fleet arena owner-"]],
] as const;

const CORDON_COMMANDS = [
  ["cordon", "close a local node to new game servers; its fleets move their idle servers off it"],
  ["uncordon", "open a local node to new game servers again"],
] as const;

export function addEditingCommands(program: MatchyardCommand): void {
  program
    .command("create")
    .description("create the objects that manifests describe, unless they exist; a GameServerAllocation allocates")
    .addOption(filesOption().makeOptionMandatory())
    .addOption(selectorOption())
    .addOption(dryRunOption("check the manifests, but create nothing"))
    .withTemplateFormats("json", "yaml", "name")
    .withExamples("create -f gameserver.yaml", "create -f allocation.yaml -o jsonpath='{.status.address}'")
    .action(async (_options, command) => {
      const { create } = await import("../commands/create.ts");
      await create(command.optsWithGlobals());
    });

  program
    .command("diff")
    .description("show what `apply` would change; exits with 0 for nothing, 1 for something, and 2 on an error")
    .addOption(filesOption().makeOptionMandatory())
    .addOption(selectorOption())
    .withExamples("diff -f fleet.yaml")
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : DIFF_FAILED))
    .action(async (_options, command) => {
      exitCodes.failure = DIFF_FAILED;
      const { diff } = await import("../commands/diff.ts");
      await diff(command.optsWithGlobals());
    });

  program
    .command("edit")
    .description("change objects in the editor that KUBE_EDITOR or EDITOR names")
    .usage("KIND [NAME...] | KIND/NAME... | -f FILE [options]")
    .argument("[kind...]", "a kind, and the names to edit")
    .withSelectionOptions()
    .withOutputFormats("yaml", "json")
    .withExamples("edit fleet arena")
    .about()
    .action(async (words, _options, command) => {
      const { edit } = await import("../commands/edit.ts");
      await edit(words, command.optsWithGlobals());
    });

  for (const [verb, noun, examples] of METADATA_COMMANDS) {
    program
      .command(verb)
      .description(`set or remove ${noun}`)
      .usage("KIND NAME... | KIND/NAME... | KIND -l LABELS | KIND --all | -f FILE KEY=VALUE... KEY-... [options]")
      .argument("<words...>", "the objects, and then KEY=VALUE to set a key or KEY- to remove it")
      .withSelectionOptions({ all: true, allNamespaces: true })
      .option("--overwrite", "allow a key that has a value to get another")
      .addOption(dryRunOption("say what would change, but change nothing"))
      .withExamples(...examples)
      .about()
      .action(async (words, _options, command) => {
        const { changeMetadata } = await import("../commands/metadata.ts");
        await changeMetadata(verb, words, command.optsWithGlobals());
      });
  }

  for (const [verb, description] of CORDON_COMMANDS) {
    program
      .command(verb)
      .description(description)
      .argument("<node...>", "the node, as NAME or node/NAME")
      .withExamples(`${verb} node-1`)
      .about({ only: ["node"], bareNames: true })
      .action(async (words) => {
        const { cordon } = await import("../commands/cordon.ts");
        await cordon(verb, words, program.opts());
      });
  }
}
