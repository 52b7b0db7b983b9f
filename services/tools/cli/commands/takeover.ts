import { homedir } from "node:os";
import { join } from "node:path";
import { KubeClient } from "../../../../shared/kube/client.ts";
import { parseDocuments } from "../../../../shared/support/documents.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { readUserFile } from "../files.ts";
import { print, printData, table } from "../output.ts";
import { rehearseAdoption } from "../takeover/adoption.ts";
import { readCluster, readReleaseValues } from "../takeover/cluster.ts";
import { differencesIn } from "../takeover/differences.ts";
import { adviceOnValues } from "../takeover/values.ts";

export interface TakeoverOptions {
  kubeconfig?: string;
  release: string;
  agonesNamespace: string;
  values?: string;
  output?: "json" | "yaml";
}

const MOST_NAMES = 5;

async function valuesIn(path: string): Promise<unknown> {
  const { bytes, fileName } = await readUserFile(path);
  return parseDocuments(bytes, fileName)[0]?.value ?? {};
}

async function survey({ kubeconfig, release, agonesNamespace, values }: TakeoverOptions) {
  const file = kubeconfig ?? (process.env.KUBECONFIG ? "" : join(homedir(), ".kube", "config"));
  const client = new KubeClient({ "kube.config": file });
  try {
    const cluster = await readCluster(client, agonesNamespace);
    const given = values ? await valuesIn(values) : await readReleaseValues(client, agonesNamespace, release);
    const { state, notAdopted } = rehearseAdoption(cluster.objects);
    return {
      objects: cluster.objects.length,
      notAdopted,
      values: given === undefined ? null : adviceOnValues(given),
      differences: differencesIn(state, cluster),
    };
  } finally {
    client.close();
  }
}

const some = (names: string[]): string =>
  names.slice(0, MOST_NAMES).join(", ") + (names.length > MOST_NAMES ? ` and ${names.length - MOST_NAMES} more` : "");

const section = (title: string, rows: string[][]): string => `${title}\n${table(rows).replace(/^/gm, "  ")}`.trimEnd();

function describe({ objects, notAdopted, values, differences }: Awaited<ReturnType<typeof survey>>): string {
  return [
    section(
      `${objects - notAdopted.length} of ${objects} objects would be adopted.`,
      notAdopted.map(({ object, cause }) => [object, cause]),
    ),
    section(
      values
        ? `Agones's Helm values that are set: ${values.length}.`
        : "Agones's Helm release was not found. Give its values with --values, or see --release.",
      (values ?? []).map(({ key, advice }) => [key, advice]),
    ),
    section(
      `Differences that this cluster would notice: ${differences.length}.`,
      differences.flatMap(({ difference, objects }) => [[difference], [`  ${some(objects)}`]]),
    ),
  ].join("\n\n");
}

export async function checkTakeover(options: TakeoverOptions): Promise<void> {
  const report = await survey(options);
  await (options.output ? printData(report, options.output) : print(describe(report)));
  if (report.notAdopted.length > 0) throw new UserError("mend or delete what would not be adopted, and check again");
}
