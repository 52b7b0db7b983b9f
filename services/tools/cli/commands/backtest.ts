import { basename } from "node:path";
import { pipeline } from "node:stream/promises";
import { type Manifest, readManifests } from "../../../../shared/agones/manifest.ts";
import { duration } from "../../../../shared/console/duration.ts";
import { type EntityKey, fleetKey } from "../../../../shared/domain/keys.ts";
import { keyOfTarget } from "../../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import { parsePeriod } from "../../../../shared/support/time.ts";
import { type AutoscalerManifest, autoscalersIn, candidatesIn, checkSyncCount } from "../../backtest/candidates.ts";
import { columnsFor, labelsOf } from "../../backtest/columns.ts";
import { MAX_CSV_BYTES, readDemandCsv } from "../../backtest/demand/csv.ts";
import { constantStartTime, periodOf } from "../../backtest/demand/demand.ts";
import { type RecordedDemand, readDemandHistory } from "../../backtest/demand/history.ts";
import type { Scenario } from "../../backtest/engine/simulate.ts";
import { reportPage } from "../../backtest/html.ts";
import { reportOf } from "../../backtest/report.ts";
import type { Report } from "../../backtest/results.ts";
import { runCandidates } from "../../backtest/run.ts";
import { replaceFile } from "../../replay/archive-file.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { checkOverwrite, readUserFile, readUserFiles } from "../files.ts";
import { note, print, printData, table } from "../output.ts";
import { openRecording } from "../recordings.ts";
import { parseTargets } from "../targets.ts";
import { noteSkipped } from "./apply.ts";

interface BacktestOptions extends GlobalOptions {
  filename: string[];
  demand?: string;
  since?: string;
  until?: string;
  refusalsAreRetries?: boolean;
  startSeconds?: number;
  /** In milliseconds. */
  warmUp?: number;
  price?: number;
  html?: string;
  output?: "json" | "yaml";
}

type Demand = Pick<RecordedDemand, "requests" | "notes"> & Partial<RecordedDemand> & { source: string };

const DEFAULT_START_SECONDS = 60;

async function readAllManifests({ filename, namespace }: BacktestOptions): Promise<Manifest[]> {
  const files = await readUserFiles(filename);
  return files.flatMap(({ fileName, bytes }) =>
    readManifests(bytes, { fileName, namespace, onSkipped: (object) => noteSkipped(object, fileName) }),
  );
}

function onlyFleetOf(autoscalers: AutoscalerManifest[]): EntityKey {
  const [fleet, other] = new Set(autoscalers.map(({ namespace, spec }) => fleetKey(namespace, spec.fleetName)));
  if (fleet && !other) return fleet;
  throw new UserError(
    "the autoscalers name several fleets; say whose history to play, as fleet/NAME, or give --demand",
  );
}

/** Reads `[fleet/NAME | fleet NAME] [ARCHIVE]`. */
function parseHistoryWords(words: string[], namespace: string | undefined): { fleet?: EntityKey; archive?: string } {
  const [kind, slash] = /^(?:fleets?|flt)(\/|$)/i.exec(words[0] ?? "") ?? [];
  const fleetWords = kind === undefined ? [] : words.slice(0, slash ? 1 : 2);
  const [archive, extra] = words.slice(fleetWords.length);
  if (extra !== undefined) throw new UserError(`${quote(extra)} is one too many: give fleet/NAME, and then an archive`);
  if (archive && /\.[ct]sv$/i.test(archive)) throw new UserError(`give a CSV file as --demand ${quote(archive)}`);
  const [target] = parseTargets(fleetWords, namespace);
  if (kind !== undefined && !target) throw new UserError("give the fleet's name, as fleet/NAME");
  return { fleet: target && keyOfTarget(target), archive };
}

async function readDemand(
  words: string[],
  autoscalers: AutoscalerManifest[],
  options: BacktestOptions,
): Promise<Demand> {
  const { demand, namespace, refusalsAreRetries } = options;
  if (demand !== undefined) {
    if (words.length > 0) throw new UserError("give either --demand or a fleet's history, not both");
    const { fileName, bytes } = await readUserFile(demand, MAX_CSV_BYTES);
    return { source: basename(fileName), ...readDemandCsv(bytes, fileName) };
  }
  const { fleet = onlyFleetOf(autoscalers), archive } = parseHistoryWords(words, namespace);
  const query = { fleet, refusalsAreRetries, ...parsePeriod(options, Date.now()) };
  const recorded = await readDemandHistory(await openRecording(archive, options), query);
  return { source: archive ? `${fleet} in ${basename(archive)}` : fleet, ...recorded };
}

function scenarioOf({ requests, startTimes }: Demand, { startSeconds, warmUp = 0 }: BacktestOptions): Scenario {
  const { firstMs, lastMs } = periodOf(requests);
  if (warmUp > lastMs - firstMs) {
    throw new UserError(`--warm-up leaves nothing to count: the demand lasts only ${duration(lastMs - firstMs)}`);
  }
  const constant = constantStartTime(Math.round((startSeconds ?? DEFAULT_START_SECONDS) * 1000));
  return { requests, startTimes: startSeconds === undefined ? (startTimes ?? constant) : constant, warmUpMs: warmUp };
}

function reportText({ outcomes, summary }: Report): string {
  const results = outcomes.map(({ result }) => result);
  const columns = columnsFor(results);
  const labels = labelsOf(results);
  const header = ["NAME", ...columns.map(({ title }) => title.toUpperCase())];
  const rows = results.map((result, index) => [labels[index], ...columns.map(({ textOf }) => textOf(result))]);
  return [table([header, ...rows]), "", ...summary].join("\n");
}

export async function backtest(words: string[], options: BacktestOptions): Promise<void> {
  const { filename, html, output, price } = options;
  if (options.demand === "-" && filename.includes("-")) throw new UserError("only one file can be standard input");
  if (html === "-" || html === "") throw new UserError("--html needs the name of a file, such as backtest.html");
  if (html) await checkOverwrite(html, "backtest");

  const manifests = await readAllManifests(options);
  const demand = await readDemand(words, autoscalersIn(manifests), options);
  const scenario = scenarioOf(demand, options);
  const { candidates, notes: candidateNotes } = candidatesIn(manifests, demand.fleetSpec);
  for (const candidate of candidates) checkSyncCount(candidate, demand.requests);
  const notes = [...demand.notes, ...candidateNotes];
  if (options.startSeconds === undefined && !demand.startTimes) {
    notes.push(
      `The demand has no start times, so ${DEFAULT_START_SECONDS} s is assumed. Give yours as --start-seconds.`,
    );
  }
  // These come before the run, so that a wrong assumption need not be waited out.
  for (const line of notes) note(line);

  const outcomes = await runCandidates(candidates, scenario);
  const report = reportOf(outcomes, scenario, { source: demand.source, notes, price });
  for (const line of report.notes.slice(notes.length)) note(line);
  if (output) await printData({ results: report.outcomes.map(({ result }) => result) }, output);
  else await print(reportText(report));
  if (!html) return;
  const page = await reportPage(report);
  await replaceFile(html, (file) => pipeline([page], file));
  note(`Wrote ${html}`);
}
