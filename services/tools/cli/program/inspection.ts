// The commands that look into objects, and wait for them.
import { InvalidArgumentError } from "commander";
import { collect, type MatchyardCommand, parseBoolean, parseCount, selectorOption } from "./command.ts";

function parseTail(text: string): number {
  if (/^(-1|\d{1,9})$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number of lines, or -1 for all.");
}

export function addInspectionCommands(program: MatchyardCommand): void {
  program
    .command("describe")
    .description("show objects in detail, with their events of the last hour")
    .usage("KIND [NAME...] | KIND/NAME... | -f FILE [options]")
    .argument("[kind...]", "a kind, and optionally names, or the start of one name")
    .withSelectionOptions({ allNamespaces: true })
    .option("--show-events [true|false]", "list the recent events", parseBoolean, true)
    .withExamples("describe gs/arena-x7k2p", "describe fleet arena")
    .about({ nodes: true })
    .action(async (words, _options, command) => {
      const { describe } = await import("../commands/describe.ts");
      await describe(words, command.optsWithGlobals());
    });

  program
    .command("logs")
    .description("print a game's output, even if its server has just crashed and been deleted")
    .usage("NAME | gs/NAME | -l LABELS [options]")
    .argument("[server...]", "the game server")
    .option("-f, --follow", "keep printing until the game ends")
    .option("--tail <lines>", "only this many of the last lines (default: all, or 10 with -l)", parseTail)
    .option("-c, --container <name>", "a container other than the game's, such as sidecar")
    .option("-p, --previous", "the last run that has ended")
    .addOption(selectorOption())
    .option("--prefix", "begin each line with the name of its server")
    .option("--max-log-requests <count>", "the most servers to follow at once with -l", parseCount, 5)
    .withExamples("logs gs/arena-x7k2p --tail 50", "logs -f -l agones.dev/fleet=arena --prefix")
    .about({ only: ["gs"], bareNames: true })
    .action(async (words, _options, command) => {
      const { logs } = await import("../commands/logs.ts");
      await logs(words, command.optsWithGlobals());
    });

  program
    .command("wait")
    .description("wait until objects meet a condition; exits with 1 if the time runs out")
    .usage("KIND NAME... | KIND/NAME... | KIND -l LABELS | KIND --all | -f FILE --for CONDITION [options]")
    .argument("[kind...]", "a kind, and the names to wait for")
    .requiredOption(
      "--for <condition>",
      "create, delete, condition=TYPE[=STATUS] or jsonpath=PATH[=VALUE]; if repeated, each is waited for in turn",
      collect,
    )
    .option("--timeout <duration>", "give up after this long; 0 checks once, and a negative one waits a week", "30s")
    .withSelectionOptions({ all: true, allNamespaces: true })
    .withTemplateFormats("json", "yaml", "name")
    .withExamples(
      "wait fleet/arena --for=jsonpath='{.status.readyReplicas}'=2",
      "wait gs/lobby --for=condition=Ready --timeout=2m",
      "wait gs -l match=42 --for=delete",
    )
    .about({ nodes: true })
    .action(async (words, _options, command) => {
      const { wait } = await import("../commands/wait.ts");
      await wait(words, command.optsWithGlobals());
    });
}
