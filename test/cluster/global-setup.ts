import { readFileSync } from "node:fs";
import { parse } from "yaml";
import {
  admitting,
  CHART,
  diagnosis,
  ensureNamespaces,
  installRelease,
  kubectl,
  SYSTEM,
  VALUES,
  WITH_NATS_SERVERS,
} from "./release.ts";

/** Installs the chart, or brings a release that was kept up to date, as docs/kubernetes.md says to. */
export async function setup() {
  try {
    await ensureNamespaces(SYSTEM, ...parse(readFileSync(VALUES, "utf8")).gameservers.namespaces);
    if (await kubectl("get", "crd", "gameservers.agones.dev", "--ignore-not-found")) {
      await kubectl("apply", "--server-side", "--force-conflicts", "-f", `${CHART}/files/crds`);
    }
    await installRelease(WITH_NATS_SERVERS);
    await admitting();
    await kubectl("wait", "--for=condition=Available", "apiservice/v1.allocation.agones.dev", "--timeout=2m");
  } catch (error) {
    console.error(await diagnosis());
    throw error;
  }
}
