// A real Chromium: the one that CHROMIUM names, or else the first on PATH.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

export function launchChromium() {
  const onPath = NAMES.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const executablePath = process.env.CHROMIUM || onPath.find((path) => existsSync(path));
  if (!executablePath) throw new Error("there is no Chromium on PATH; install it, or set CHROMIUM to its program");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
