import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";

if (existsSync("buf.gen.yaml")) execFileSync("npx", ["buf", "generate"], { stdio: "inherit" });
execFileSync("npx", ["tsc"], { stdio: "inherit" });
