import type { Command } from "commander";
import { SIDECAR_HELP } from "../../../sidecar/help.ts";
import { SERVICE_NAMES } from "../../launcher/services.ts";
import { dataFolder } from "../endpoints.ts";
import { collect, examples, outputOption, withSettings } from "./options.ts";

export function addRunningCommands(program: Command): void {
  program.commandsGroup("Running Matchyard:");
  withSettings(program.command("up"))
    .description("run NATS and every service here, with two nodes, until Ctrl-C")
    .option("--any-ports", "listen on free ports instead of the usual ones")
    .option("-f, --file <file>", "manifests to apply once ready; may be repeated", collect)
    .addHelpText("after", examples("up -f fleet.yaml", "up --data /tmp/trial --any-ports"))
    .action(async (options) =>
      (await import("../../launcher/up/up.ts")).up({ ...options, data: dataFolder(program.opts()) }),
    );
  withSettings(program.command("serve"))
    .description("run one service")
    .argument("<service>", `${SERVICE_NAMES.join(", ")} or sidecar`)
    .action(async (name, options) => (await import("../../launcher/serve.ts")).serve(name, options));
  // It reads its own flags. main.ts goes straight to it, unless a global option comes first.
  program
    .command("sidecar")
    .description("serve the Agones SDK to a game on this machine, with no stack or for a dev server")
    .argument("[flags...]")
    .allowUnknownOption()
    .configureHelp({ formatHelp: () => `${SIDECAR_HELP}\n` })
    .action(async (flags) => {
      const { sidecarCommand } = await import("../../../sidecar/command.ts");
      await sidecarCommand(flags, async (wanted) =>
        (await import("../commands/sidecar.ts")).prepareAttachment(wanted, program.opts()),
      );
    });
  program
    .command("settings")
    .description("list every setting, with its variable and default")
    .addOption(outputOption("json", "yaml"))
    .action(async (options) => (await import("../commands/settings.ts")).settings(options));
}
