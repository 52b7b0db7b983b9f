import type { RevisionStatus } from "../../../../../shared/domain/rollout-status.ts";
import type { HistoryResponse, RevisionResponse } from "../../../../api/rollout-schemas.ts";
import type { GlobalOptions } from "../../endpoints.ts";
import { print, printData, table } from "../../output.ts";
import { qualifiedName } from "../../targets.ts";
import { type RolloutClient, rolloutClient } from "./client.ts";

interface HistoryOptions extends GlobalOptions {
  revision?: number;
  output?: "json" | "yaml";
}

/** The first two are kubectl's. */
const HEADINGS = ["REVISION", "CHANGE-CAUSE", "IMAGES", "ROLE", "SHARE", "READY", "ALLOCATED"];

function rowOf({ revision, changeCause, images, role, percent, ready, allocated }: RevisionStatus): unknown[] {
  const share = percent === undefined ? "-" : `${Number(percent.toFixed(2))}%`;
  return [revision, changeCause ?? "<none>", images.join(","), role, share, ready, allocated];
}

async function showRevision({ fleet, call }: RolloutClient, { revision, output }: HistoryOptions): Promise<void> {
  const found = await call<RevisionResponse>(`/revisions/${revision}`);
  if (output) return printData(found, output);
  await print(`${qualifiedName(fleet)} with revision #${revision}`);
  await printData({ changeCause: found.changeCause, since: found.since, template: found.template }, "yaml");
}

export async function showHistory(words: string[], options: HistoryOptions): Promise<void> {
  const client = await rolloutClient(words, options);
  if (options.revision) return showRevision(client, options);
  const history = await client.call<HistoryResponse>("/revisions");
  if (options.output) return printData(history, options.output);
  await print(`${qualifiedName(client.fleet)}\n${table([HEADINGS, ...history.items.map(rowOf)])}`);
}
