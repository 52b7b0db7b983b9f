import { type Command, Option } from "commander";
import { collect, examples, outputOption } from "./options.ts";

export function addReplayCommands(program: Command): void {
  program
    .command("export")
    .description("write the log, or a range of it, to a self-contained archive")
    .argument("<file>", "where to write it")
    .option("--since <time|position>", "start there instead of at the oldest history")
    .option("--until <time|position>", "end there instead of now")
    .option("--with-output", "keep the last output of crashed games, which can hold secrets")
    .addOption(new Option("--from <time|position>", "the same as --since").conflicts("since"))
    .addOption(new Option("--to <time|position>", "the same as --until").conflicts("until"))
    .option("--redact", "replace annotation, list and environment values by pseudonyms")
    .addHelpText("after", examples("export all.gz", 'export incident.gz --since "2h ago" --until "1h ago" --redact'))
    .action(async (file, _, command) =>
      (await import("../commands/export.ts")).exportArchive(file, command.optsWithGlobals()),
    );

  program
    .command("replay")
    .description("rebuild the game servers' state, check recorded decisions, or try other settings on them")
    .argument("[file]", "an archive made by `export`; without one, the running stack's log")
    .option("--at <time|position>", "stop there instead of at the end")
    .addOption(new Option("--verify", "recompute the recorded decisions, and fail if one differs").conflicts("set"))
    .option(
      "--set <key=value>",
      "what if this migration setting had held? Repeatable; a list of values sweeps them",
      collect,
    )
    .addOption(
      new Option("--html <out>", "write the timeline as one self-contained page").conflicts([
        "verify",
        "set",
        "output",
      ]),
    )
    .option("--unredacted", "with --html, keep annotation values and what games printed")
    .addOption(outputOption("json", "yaml", "wide"))
    .addHelpText(
      "after",
      examples(
        'replay --at "10m ago"',
        "replay incident.gz --at 2026-03-01T18:30:00Z -o json",
        "replay incident.gz --verify",
        "replay incident.gz --html incident.html",
        "replay incident.gz --set migration.allocatedGraceSeconds=0,60,600",
      ),
    )
    .action(async (file, _, command) =>
      (await import("../commands/replay.ts")).replay(file, command.optsWithGlobals()),
    );
}
