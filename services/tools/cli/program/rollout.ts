import { dryRunOption, type MatchyardCommand, parseBoolean, parseCount } from "./command.ts";

const ACTIONS = [
  ["pause", "hold a rollout at its present share; a bad canary is still rolled back"],
  ["resume", "let a paused rollout go on"],
  ["promote", "end a canary, and roll its revision out to the whole fleet"],
  ["retry", "give a revision that was rolled back another canary"],
] as const;

export function addRolloutCommands(program: MatchyardCommand): void {
  const rollout = program.command("rollout").description("follow, steer or undo the rollout of a fleet's template");
  const subcommand = (name: string, description: string) =>
    rollout
      .command(name)
      .description(description)
      .usage("fleet/NAME | fleet NAME [options]")
      .argument("<fleet...>", "the fleet, as fleet/NAME or fleet NAME")
      .about({ only: ["fleet"] });

  subcommand("status", "wait for a rollout; exits with 0 once it is complete, and otherwise with 1 and the cause")
    .option("--timeout <duration>", "give up after this long, such as 90s or 2h; 0 means never", "0")
    .option("--soak <duration>", "once it is complete, watch for this much longer, and fail on a crash loop", "0")
    .option("-w, --watch [true|false]", "wait until the rollout is complete or has failed", parseBoolean, true)
    .withOutputFormats("json", "yaml")
    .withExamples("rollout status fleet/arena --timeout 2h", "rollout status fleet/arena --watch=false -o json")
    .action(async (words, _options, command) => {
      const { showStatus } = await import("../commands/rollout/status.ts");
      await showStatus(words, command.optsWithGlobals());
    });

  subcommand("history", "list a fleet's revisions")
    .option("--revision <number>", "show this revision's template", parseCount)
    .withOutputFormats("json", "yaml")
    .withExamples("rollout history fleet/arena", "rollout history fleet/arena --revision 3")
    .action(async (words, _options, command) => {
      const { showHistory } = await import("../commands/rollout/history.ts");
      await showHistory(words, command.optsWithGlobals());
    });

  for (const [action, description] of ACTIONS) {
    subcommand(action, description)
      .withExamples(`rollout ${action} fleet/arena`)
      .action(async (words) => {
        const { control } = await import("../commands/rollout/control.ts");
        await control(action, words, program.opts());
      });
  }

  subcommand("undo", "give a fleet an earlier template; in a cluster, print the kubectl command that does")
    .option(
      "--to-revision <number>",
      "the revision to go back to (default: the stable one of a split fleet, or else the one before the current)",
      parseCount,
    )
    .addOption(dryRunOption("show the template, but change nothing"))
    .withExamples("rollout undo fleet/arena", "rollout undo fleet/arena --to-revision 3 --dry-run")
    .action(async (words, _options, command) => {
      const { undo } = await import("../commands/rollout/undo.ts");
      await undo(words, command.optsWithGlobals());
    });
}
