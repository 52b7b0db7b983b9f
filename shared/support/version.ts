import { createRequire } from "node:module";

/** The built file lies one folder deeper than its source, under dist/. */
const MANIFEST = import.meta.url.endsWith(".ts") ? "../../package.json" : "../../../package.json";

/** This build, in the fields that `kubectl version -o json` has. */
export function versionInfo() {
  const { version } = createRequire(import.meta.url)(MANIFEST) as { version: string };
  const [major = "", minor = ""] = version.split(".");
  return { major, minor, gitVersion: `v${version}`, platform: `${process.platform}/${process.arch}` };
}
export type VersionInfo = ReturnType<typeof versionInfo>;
