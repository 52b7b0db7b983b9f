// The commands about the program itself.
import { Argument } from "commander";
import type { MatchyardCommand } from "./command.ts";

export function addSelfCommands(program: MatchyardCommand): void {
  program.commandsGroup("About this program:");

  program
    .command("version")
    .description("show the release of this program and of the stack")
    .option("--client", "do not ask the stack")
    .withOutputFormats("json", "yaml")
    .action(async (_options, command) => {
      const { version } = await import("../commands/version.ts");
      await version(command.optsWithGlobals());
    });

  program
    .command("completion")
    .description("print a script that completes commands, flags, kinds and names in a shell")
    .addArgument(new Argument("<shell>", "the shell").choices(["bash", "zsh", "fish"]))
    .withExamples("completion bash > ~/.local/share/bash-completion/completions/matchyard")
    .action(async (shell) => {
      const { printScript } = await import("../completion.ts");
      printScript(shell);
    });
}
