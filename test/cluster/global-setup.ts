import { admitting, diagnosis, ensureReleaseNamespaces, installRelease, kubectl } from "./release.ts";

/** Installs the chart, or brings a release that was kept up to date, as docs/how-to/kubernetes.md says to. */
export async function setup() {
  try {
    await ensureReleaseNamespaces();
    await installRelease();
    await admitting();
    await kubectl("wait", "--for=condition=Available", "apiservice/v1.allocation.agones.dev", "--timeout=2m");
  } catch (error) {
    console.error(await diagnosis());
    throw error;
  }
}
