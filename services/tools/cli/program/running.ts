import { SIDECAR_HELP } from "../../../sidecar/help.ts";
import { SERVICE_NAMES } from "../../launcher/services.ts";
import { dataFolder } from "../endpoints.ts";
import { collect, type MatchyardCommand } from "./command.ts";

export function addRunningCommands(program: MatchyardCommand): void {
  program.commandsGroup("Running Matchyard:");

  program
    .command("up")
    .description("run NATS and every service on this machine, with two nodes, until Ctrl-C")
    .withSettingOptions()
    .option("--any-ports", "listen on free ports instead of the usual ones")
    .option("-f, --file <file>", "manifests to apply once the stack is ready; may be repeated", collect)
    .withExamples("up -f fleet.yaml", "up --data /tmp/trial --any-ports")
    .action(async (options) => {
      const { up } = await import("../../launcher/up/up.ts");
      await up({ ...options, data: dataFolder(program.opts()) });
    });

  program
    .command("down")
    .description("end the game servers that a stopped or killed `up` has left, in Docker or as processes")
    .withSettingOptions()
    .withExamples("down", "down --data /tmp/trial")
    .action(async (options) => {
      const { down } = await import("../../launcher/up/down.ts");
      await down({ ...options, data: dataFolder(program.opts()) });
    });

  program
    .command("serve")
    .description("run one service, or several in one process")
    .argument("<service...>", `${SERVICE_NAMES.join(", ")}, or sidecar by itself`)
    .withSettingOptions()
    .withExamples("serve allocator", "serve lifecycle migration fleet autoscaler archivist")
    .action(async (names, options) => {
      const { serve } = await import("../../launcher/serve.ts");
      await serve(names, options);
    });

  // The sidecar parses its own flags. main.ts starts it directly, so this is reached only after a global option.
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
    .description("list every setting, with its environment variable and its default")
    .withOutputFormats("json", "yaml")
    .action(async (options) => {
      const { listSettings } = await import("../commands/settings.ts");
      await listSettings(options);
    });
}
