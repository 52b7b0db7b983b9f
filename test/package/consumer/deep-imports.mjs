// The ways into the package that a package without `exports` allows.
import { createRequire } from "node:module";
import "matchyard/dist/shared/agones/names.js";

const require = createRequire(import.meta.url);
const paths = [
  "package.json",
  "package",
  "dist/services/cli/main.js",
  "dist/services/cli/main",
  "infra/example/fleet.yaml",
];
for (const path of paths) require.resolve(`matchyard/${path}`);
new (require("matchyard").Client)({ url: "127.0.0.1:8470", token: "token" });
