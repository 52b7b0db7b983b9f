import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** An empty folder, removed when the test ends and after whatever the test starts later. */
export function temporaryFolder(prefix = "matchyard-", onFinished = onTestFinished) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), prefix)));
  onFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
