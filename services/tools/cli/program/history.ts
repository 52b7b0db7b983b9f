import { Option } from "commander";
import { collect, type MatchyardCommand, parsePosition } from "./command.ts";

export function addHistoryCommands(program: MatchyardCommand): void {
  program.commandsGroup("History:");

  program
    .command("events")
    .description("list what happened, to everything or to one object, even a deleted one")
    .usage("[KIND/NAME] [options]")
    .argument("[kind/name...]", "only the events of this object, such as gs/arena-x7k2p")
    .option("-f, --follow", "keep printing new events, even across restarts of the stack")
    .option("--since <time>", "leave out what came before this time, such as 2h, 14:03, today or a date")
    .option("--until <time>", "leave out what came after this time")
    .option("--type <type>", "only events of this type; may be repeated, or separated by commas", collect)
    .option("--fleet <name>", "only this fleet, its sets and its servers")
    .option("--node <name>", "only this node and the servers on it")
    .option("--from <position>", "leave out what came before this position in the log", parsePosition)
    .withOutputFormats("json")
    .withExamples(
      "events fleet/arena",
      'events --node node-1 --since "1h ago"',
      "events --type Allocated --follow -o json",
    )
    .about({ nodes: true })
    .action(async (words, _options, command) => {
      const { events } = await import("../commands/events.ts");
      await events(words, command.optsWithGlobals());
    });

  program
    .command("explain")
    .description("tell what happened to a game server, node, fleet or set, and why")
    .usage("KIND/NAME [ARCHIVE] | KIND NAME [ARCHIVE] [options]")
    .argument(
      "<kind/name...>",
      "the object, even a deleted one; KIND is gs, node, fleet, gss or fas. ARCHIVE is the same as --file",
    )
    .option("-f, --file <archive>", "read an archive instead of the running stack")
    .option("--since <time>", "leave out what came before this time, such as 2h, 14:03, today or a date")
    .option("--until <time>", "explain the object as it was at this time")
    .option("--all", "show every event on a line of its own")
    .withOutputFormats("json", "yaml")
    .withExamples(
      "explain gs/example-x7k2p",
      "explain node/node-1 --since '10m ago'",
      "explain fleet/example --since 'yesterday 20:00' --until 06:00",
    )
    .about({ only: ["gs", "gss", "fleet", "fas", "node"] })
    .action(async (words: string[], _options, command) => {
      const subjectLength = words[0]?.includes("/") ? 1 : 2;
      const subject = words.slice(0, subjectLength).join("/");
      const archives = words.slice(subjectLength);
      if (archives.length > 1) command.error("error: give one archive, not two");
      const { explainCommand } = await import("../commands/explain.ts");
      await explainCommand(subject, archives[0], command.optsWithGlobals());
    });

  program
    .command("export")
    .description("write the log, or a range of it, to a self-contained archive")
    .argument("<file>", "the archive to write")
    .option("--since <time|position>", "start there instead of at the oldest history")
    .option("--until <time|position>", "end there instead of now")
    .option("--with-output", "keep the last output of crashed games, which can hold secrets")
    .addOption(new Option("--from <time|position>", "the same as --since").conflicts("since"))
    .addOption(new Option("--to <time|position>", "the same as --until").conflicts("until"))
    .option("--redact", "replace annotation, list and environment values by pseudonyms")
    .withExamples("export all.gz", 'export incident.gz --since "2h ago" --until "1h ago" --redact')
    .action(async (file, _options, command) => {
      const { exportArchive } = await import("../commands/export.ts");
      await exportArchive(file, command.optsWithGlobals());
    });

  const htmlOption = new Option("--html <out>", "write the timeline to this file, as one self-contained page");
  program
    .command("replay")
    .description("rebuild the game servers' state, check recorded decisions, or try other settings on them")
    .argument("[file]", "an archive made by `export`; without one, the running stack's log")
    .option("--at <time|position>", "stop there instead of at the end")
    .addOption(new Option("--verify", "recompute the recorded decisions, and fail if one differs").conflicts("set"))
    .option(
      "--set <key=value>",
      "show what would have differed with this migration or canary setting; may be repeated, and values separated by commas are compared",
      collect,
    )
    .addOption(htmlOption.conflicts(["verify", "set", "output"]))
    .option("--unredacted", "with --html, keep annotation values and what games printed")
    .withOutputFormats("json", "yaml", "wide")
    .withExamples(
      'replay --at "10m ago"',
      "replay incident.gz --at 2026-03-01T18:30:00Z -o json",
      "replay incident.gz --verify",
      "replay incident.gz --html incident.html",
      "replay incident.gz --set migration.allocatedGraceSeconds=0,60,600",
      "replay --set canary.rollbackOdds=10,60,1000",
    )
    .action(async (file, _options, command) => {
      const { replay } = await import("../commands/replay.ts");
      await replay(file, command.optsWithGlobals());
    });

  program
    .command("report")
    .description(
      "read a shadow's log, list the matches that Agones ended for a node migration, and say which Matchyard would have kept",
    )
    .argument("[file]", "an archive made by `export`; without one, the running shadow's log")
    .option("--set <key=value>", "a migration setting to use instead of the logged one; may be repeated", collect)
    .option("--at <time|position>", "stop there instead of at the end")
    .withOutputFormats("json", "yaml")
    .withExamples("report", "report shadow.gz --set migration.allocatedGraceSeconds=120 -o json")
    .action(async (file, _options, command) => {
      const { report } = await import("../commands/report.ts");
      await report(file, command.optsWithGlobals());
    });
}
