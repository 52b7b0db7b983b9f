import { homedir } from "node:os";
import { join } from "node:path";
import { KubeClient } from "../../../../shared/kube/client.ts";
import { parseDocuments } from "../../../../shared/support/documents.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { readUserFile } from "../files.ts";
import { print, printData, table } from "../output.ts";
import { dryRunAdoption, findDifferences } from "../takeover/assessment.ts";
import { readCluster, readReleaseValues } from "../takeover/cluster.ts";
import { adviceOnValues } from "../takeover/values.ts";

interface TakeoverOptions {
  kubeconfig?: string;
  release: string;
  agonesNamespace: string;
  values?: string;
  output?: "json" | "yaml";
}

const MAX_LISTED_NAMES = 5;

async function readValuesFile(path: string): Promise<unknown> {
  const { bytes, fileName } = await readUserFile(path);
  return parseDocuments(bytes, fileName)[0]?.value ?? {};
}

async function buildReport({ kubeconfig, release, agonesNamespace, values }: TakeoverOptions) {
  // With an empty path, the client reads KUBECONFIG by itself.
  const defaultKubeconfig = process.env.KUBECONFIG ? "" : join(homedir(), ".kube", "config");
  const client = new KubeClient({ "kube.config": kubeconfig ?? defaultKubeconfig });
  try {
    const cluster = await readCluster(client, agonesNamespace);
    const helmValues = values
      ? await readValuesFile(values)
      : await readReleaseValues(client, agonesNamespace, release);
    const { state, notAdopted } = dryRunAdoption(cluster.objects);
    return {
      objects: cluster.objects.length,
      notAdopted,
      values: helmValues === undefined ? null : adviceOnValues(helmValues),
      differences: findDifferences(state, cluster),
    };
  } finally {
    client.close();
  }
}

type TakeoverReport = Awaited<ReturnType<typeof buildReport>>;

function abbreviateNames(names: string[]): string {
  const listed = names.slice(0, MAX_LISTED_NAMES).join(", ");
  const omitted = names.length - MAX_LISTED_NAMES;
  return omitted > 0 ? `${listed} and ${omitted} more` : listed;
}

function formatSection(title: string, rows: string[][]): string {
  const indented = table(rows).replace(/^/gm, "  ");
  return `${title}\n${indented}`.trimEnd();
}

function formatReport({ objects, notAdopted, values, differences }: TakeoverReport): string {
  const adoptionSection = formatSection(
    `${objects - notAdopted.length} of ${objects} objects would be adopted.`,
    notAdopted.map(({ object, cause }) => [object, cause]),
  );
  const valuesTitle = values
    ? `Agones's Helm values that are set: ${values.length}.`
    : "Agones's Helm release was not found. Give its values with --values, or see --release.";
  const valuesSection = formatSection(valuesTitle, values?.map(({ key, advice }) => [key, advice]) ?? []);
  const differencesSection = formatSection(
    `Differences that this cluster would notice: ${differences.length}.`,
    differences.flatMap(({ difference, objects }) => [[difference], [`  ${abbreviateNames(objects)}`]]),
  );
  return [adoptionSection, valuesSection, differencesSection].join("\n\n");
}

export async function checkTakeover(options: TakeoverOptions): Promise<void> {
  const report = await buildReport(options);
  if (options.output) await printData(report, options.output);
  else await print(formatReport(report));
  if (report.notAdopted.length > 0) throw new UserError("mend or delete what would not be adopted, and check again");
}
