#!/usr/bin/env node
import { inspect } from "node:util";
import { UserError } from "../../../shared/support/errors.ts";
import { escapeControlsInLines } from "../../../shared/support/quote.ts";
import { exitCodes } from "./exit-codes.ts";

async function run(argv: string[]): Promise<void> {
  // There is one sidecar per game server, so it loads nothing but itself.
  if (argv[0] === "serve" && argv[1] === "sidecar") {
    await (await import("../../sidecar/main.ts")).runSidecar(argv.slice(2));
    return;
  }
  if (argv[0] === "sidecar") {
    const { sidecarCommand } = await import("../../sidecar/command.ts");
    return sidecarCommand(argv.slice(1), async (wanted) =>
      (await import("./commands/sidecar.ts")).prepareAttachment(wanted),
    );
  }
  const { runProgram } = await import("./program/program.ts");
  await runProgram(argv);
}

try {
  await run(process.argv.slice(2));
} catch (error) {
  // Both kinds of error are escaped, because even a bug's message may quote text from a game or a user.
  if (!(error instanceof UserError)) {
    console.error(escapeControlsInLines(inspect(error)));
    process.exit(exitCodes.failure);
  }
  console.error(`matchyard: ${escapeControlsInLines(error.message)}`);
  process.exitCode = exitCodes.failure;
}
