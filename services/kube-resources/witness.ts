import { CONFIG_MAPS, pathOf } from "../../shared/agones/kube-objects.ts";
import type { KubeClient } from "../../shared/kube/client.ts";
import { keepWitness } from "../../shared/log/witness.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { UserError } from "../../shared/support/errors.ts";

const WRITE_WITHIN_MS = 3_000;

/** Keeps the witness in the ConfigMap that every service mounts. Returns what stops that. */
export function keepWitnessInCluster(context: ServiceContext, client: KubeClient): () => Promise<void> {
  const target = context.settings["witness.configMap"];
  if (!target) return async () => {};
  const [namespace, name] = target.split("/");
  if (!namespace || !name) throw new UserError("witness.configMap must look like NAMESPACE/NAME");
  const attempts = context.failing.attemptsAt("storing the witness");
  return keepWitness(context, async (witness) => {
    const body = { data: { "witness.json": JSON.stringify(witness) } };
    const path = pathOf(CONFIG_MAPS, namespace, name);
    await attempts.watch(client.request(path, { method: "PATCH", body, timeoutMs: WRITE_WITHIN_MS }));
  });
}
