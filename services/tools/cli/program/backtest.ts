import { InvalidArgumentError, Option } from "commander";
import { parseSpan } from "../../../../shared/support/time.ts";
import { collect, type MatchyardCommand } from "./command.ts";

const MAX_START_SECONDS = 86_400;
const MAX_PRICE = 1e9;

const numberIn = (text: string): number => (/^(\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : Number.NaN);

function parseStartSeconds(text: string): number {
  if (numberIn(text) <= MAX_START_SECONDS) return Number(text);
  throw new InvalidArgumentError(`Give a number of seconds from 0 to ${MAX_START_SECONDS}.`);
}

function parsePrice(text: string): number {
  if (numberIn(text) <= MAX_PRICE) return Number(text);
  throw new InvalidArgumentError("Give a number without a currency, such as 0.12.");
}

function parseWarmUp(text: string): number {
  const spanMs = text === "0" ? 0 : parseSpan(text);
  if (Number.isFinite(spanMs)) return spanMs;
  throw new InvalidArgumentError("Give a length of time with its unit, such as 90m, 24h or 2d.");
}

export function addBacktestCommand(program: MatchyardCommand): void {
  const demandOption = new Option("--demand <csv>", "a file with the columns start and duration; - is standard input");
  program
    .command("backtest")
    .description("play past demand against autoscalers, and compare their missed requests and idle servers")
    .usage("-f FILE --demand CSV | -f FILE [fleet/NAME] [ARCHIVE] [options]")
    .argument(
      "[history...]",
      "without --demand: the fleet whose requests to play (default: the one that the autoscalers name), and an archive (default: the running stack's log)",
    )
    .requiredOption("-f, --filename <file>", "a file or folder of FleetAutoscalers to try; may be repeated", collect)
    .addOption(demandOption.conflicts(["since", "until", "refusalsAreRetries"]))
    .option("--since <time>", "leave out the history before this time, such as 7d, yesterday or a date")
    .option("--until <time>", "leave out the history after this time")
    .option("--refusals-are-retries", "count a run of refusals that had no idempotency key as one request")
    .option("--start-seconds <n>", "how long a server takes to start (default: as recorded, or 60)", parseStartSeconds)
    .option("--warm-up <length>", "play this much of the demand before counting, such as 24h", parseWarmUp)
    .option("--price <amount>", "the price of one server for one hour, to show costs", parsePrice)
    .option("--html <out>", "also write charts to this file, as one self-contained page")
    .withOutputFormats("json", "yaml")
    .withExamples(
      "backtest --demand week.csv -f autoscalers.yaml --start-seconds 60 --warm-up 24h -o json",
      "backtest fleet/arena -f autoscalers.yaml --since 7d --price 0.12 --html backtest.html",
      "backtest fleet/arena week.gz -f autoscalers.yaml",
    )
    .action(async (words: string[], _options, command) => {
      const { backtest } = await import("../commands/backtest.ts");
      await backtest(words, command.optsWithGlobals());
    });
}
