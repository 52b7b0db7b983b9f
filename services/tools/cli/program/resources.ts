import { Option } from "commander";
import {
  collect,
  dryRunOption,
  filesOption,
  type MatchyardCommand,
  parseBoolean,
  parseCount,
  selectorOption,
} from "./command.ts";
import { addEditingCommands } from "./editing.ts";
import { addInspectionCommands } from "./inspection.ts";

const MATCH_OPTIONS = ["fleet", "node", "outcome", "since", "until", "limit", "file"];
const OBJECT_OPTIONS = ["watch", "watchOnly", "outputWatchEvents", "labelColumns", "sortBy", "filename"];

export function addResourceCommands(program: MatchyardCommand): void {
  program.commandsGroup("Fleets and game servers:");

  program
    .command("apply")
    .description("create or update the objects that manifests describe")
    .addOption(filesOption().makeOptionMandatory())
    .addOption(selectorOption())
    .addOption(dryRunOption("check the manifests and say what would change, but change nothing"))
    .withExamples("apply -f fleet.yaml", "apply -f manifests/ -n staging --dry-run")
    .action(async (_options, command) => {
      const { apply } = await import("../commands/apply.ts");
      await apply(command.optsWithGlobals());
    });

  program
    .command("get")
    .description(
      "show game servers (gs), sets (gss), fleets, autoscalers (fas), allocation policies (gsap), nodes or matches",
    )
    .usage("KIND [NAME...] | KIND/NAME... | -f FILE [options]")
    .argument(
      "[kind...]",
      "a kind, such as gs or fleet, and optionally names; without names, gs,fleet or all works too",
    )
    .option("-A, --all-namespaces", "look in every namespace")
    .addOption(selectorOption())
    .option("-w, --watch", "after the objects, print each change to them")
    .option("--watch-only", "print each change, without the objects first")
    .option("--output-watch-events", "in a watch, say whether each object was ADDED, MODIFIED or DELETED")
    .option("--show-labels", "add a column with all labels")
    .option("-L, --label-columns <keys>", "add a column for each of these labels; may be repeated", collect)
    .option("--no-headers", "leave out a table's headings")
    .option("--sort-by <path>", "sort by this field, such as .metadata.creationTimestamp")
    .option("--ignore-not-found", "succeed, and print nothing, if an object does not exist")
    .option("--fleet <name>", "only the matches of this fleet")
    .option("--node <name>", "only the matches on this node")
    .option("--outcome <outcome>", "only the matches that are Running, Finished or CutShort")
    .option("--since <time>", "leave out the matches that ended before this time, such as 2h, 14:03, today or a date")
    .option("--until <time>", "leave out the matches that started after this time; a date includes its whole day")
    .option("--limit <count>", "the most matches to show, or 0 for all (default: 100 in a table, else all)", parseCount)
    .option(
      "-f, --file <file>",
      "manifests that name the objects; for matches, an archive to read; may be repeated",
      collect,
    )
    .addOption(new Option("--filename <file>", "the same as --file, for manifests").argParser(collect))
    .withTemplateFormats("json", "yaml", "wide", "name", "custom-columns=SPEC")
    .withExamples(
      "get gs -l agones.dev/fleet=arena",
      "get fleet arena -o json",
      "get gs -w",
      "get gs -o custom-columns=NAME:.metadata.name,STATE:.status.state",
      "get fleet arena -o jsonpath='{.status.readyReplicas}'",
      "get matches -l match=42",
      "get matches --fleet arena --outcome cut-short --since today",
    )
    .about({ nodes: true, otherKinds: ["matches", "all"] })
    .action(async (words: string[], options, command) => {
      const kinds = words[0]?.split("/")[0]?.split(",") ?? [];
      if (kinds.some((kind) => /^match(es)?$/i.test(kind))) {
        if (kinds.length > 1) command.error("error: matches cannot be listed together with other kinds");
        const misplaced = command.options.find((option: Option) => {
          const name = option.attributeName();
          return OBJECT_OPTIONS.includes(name) && options[name] !== undefined;
        });
        if (misplaced) command.error(`error: ${misplaced.long} does not work with \`get matches\``);
        const { getMatches } = await import("../commands/get-matches.ts");
        return getMatches(words, { ...command.optsWithGlobals(), file: options.file?.at(-1) });
      }
      // Without a kind, `-f` names manifests, as it does in kubectl.
      const isFromFiles = words.length === 0 && options.file !== undefined;
      const misplaced = MATCH_OPTIONS.find((name) => options[name] !== undefined && !(name === "file" && isFromFiles));
      if (misplaced) command.error(`error: --${misplaced} works only with \`get matches\``);
      const { get } = await import("../commands/get.ts");
      const filename = isFromFiles ? [...options.file, ...(options.filename ?? [])] : options.filename;
      await get(words, { ...command.optsWithGlobals(), filename });
    });

  addInspectionCommands(program);
  addEditingCommands(program);

  program
    .command("scale")
    .description("set the size of a fleet or set; Allocated and Reserved servers stay")
    .usage("KIND NAME... | KIND/NAME... | KIND -l LABELS | KIND --all | -f FILE --replicas N [options]")
    .argument("[kind...]", "fleet or gss, and its name")
    .withSelectionOptions({ all: true })
    .requiredOption("--replicas <count>", "the new size", parseCount)
    .withExamples("scale fleet arena --replicas 10")
    .about({ only: ["fleet", "gss"] })
    .action(async (words, _options, command) => {
      const { scale } = await import("../commands/scale.ts");
      await scale(words, command.optsWithGlobals());
    });

  program
    .command("delete")
    .description("delete objects; deleting a game server, set or fleet ends its matches")
    .usage("KIND NAME... | KIND/NAME... | KIND -l LABELS | KIND --all | -f FILE [options]")
    .argument("[kind...]", "gs, gss, fleet, fas or gsap, and the names to delete")
    .withSelectionOptions({ all: true })
    .option("--ignore-not-found", "succeed if the object is already gone")
    .addOption(dryRunOption("say what would be deleted and how many matches would end, but change nothing"))
    .option("--wait [true|false]", "wait until the objects are gone", parseBoolean, true)
    .withExamples("delete fleet arena", "delete -f fleet.yaml --wait=false")
    .about()
    .action(async (words, _options, command) => {
      const { deleteObjects } = await import("../commands/delete.ts");
      await deleteObjects(words, command.optsWithGlobals());
    });

  program
    .command("allocate")
    .description("take a Ready game server for a match")
    .option("-f, --filename <file>", "a file or URL with a GameServerAllocation, or - for standard input")
    .option("--fleet <name>", "take the server from this fleet")
    .addOption(selectorOption())
    .option("--label <key=value>", "a label to put on the server; may be repeated", collect)
    .option("--annotation <key=value>", "an annotation to put on the server; may be repeated", collect)
    .option("--scheduling <strategy>", "Packed (the default) or Distributed")
    .option("--idempotency-key <key>", "make a retry safe: a request with the same key gets the same server")
    .option("--wait <seconds>", "if no server is free, wait this long for one")
    .option("--all-or-nothing", "skip servers on which a counter or list action could not be carried out in full")
    .option("--claim-within <seconds>", "shut the server down unless its game calls Allocate within this time")
    .option(
      "--return-metadata <which>",
      "the labels and annotations to return: all (the default), none, or key prefixes separated by commas",
    )
    .withTemplateFormats("json", "yaml", "name")
    .withExamples("allocate --fleet arena --label mode=duel", "allocate -f allocation.yaml -o json")
    .action(async (_options, command) => {
      const { allocate } = await import("../commands/allocate.ts");
      await allocate(command.optsWithGlobals());
    });
}
