import type { ResourceTarget } from "../../../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../../../shared/support/errors.ts";
import { stringifyJson } from "../../../../../shared/support/json.ts";
import type { UndoResponse } from "../../../../api/rollout-schemas.ts";
import type { GlobalOptions } from "../../endpoints.ts";
import { print, printData, say } from "../../output.ts";
import { qualifiedName } from "../../targets.ts";
import { type DryRunFlag, isDryRun } from "../apply.ts";
import { rolloutClient } from "./client.ts";

interface UndoOptions extends GlobalOptions {
  toRevision?: number;
  dryRun?: DryRunFlag;
}

/**
 * A merge patch would keep the fields that only the newer template has. The patch is a quoted here-document, so the
 * shell expands nothing in it, and the limit on an argument's length does not apply.
 */
function kubectlCommand({ name, namespace }: ResourceTarget, template: object): string {
  const patch = stringifyJson([{ op: "replace", path: "/spec/template", value: template }]);
  const command = `kubectl patch fleet.agones.dev/${name} -n ${namespace} --type=json --patch-file=/dev/stdin`;
  return `${command} <<'EOF'\n${patch}\nEOF`;
}

export async function undo(words: string[], options: UndoOptions): Promise<void> {
  const { fleet, call } = await rolloutClient(words, options);
  const { toRevision } = options;
  const request = (dryRun: boolean) => call<UndoResponse>("/undo", { method: "POST", query: { toRevision, dryRun } });

  const plan = await request(true);
  if (plan.needsKubectl) {
    await print(kubectlCommand(fleet, plan.template));
    throw new UserError(
      `nothing was changed, since fleet "${fleet.name}" follows its Kubernetes object; ` +
        `the command above gives that the template of revision ${plan.revision}`,
    );
  }

  const dryRun = isDryRun(options.dryRun);
  const { changed, revision, template } = dryRun ? plan : await request(false);
  const name = qualifiedName(fleet);
  if (!changed) return say(`${name} skipped rollback (current template already matches revision ${revision})`);
  if (dryRun) await printData({ template }, "yaml");
  say(`${name} rolled back to revision ${revision}${dryRun ? " (dry run)" : ""}`);
}
