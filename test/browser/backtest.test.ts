import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "../support/folders.ts";
import { autoscalerManifest } from "../support/manifests.ts";
import { buffer } from "../support/scaled-fleet.ts";
import { MAIN } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";
import { launchChromium } from "./chromium.mjs";
import { openPage, region, textOf } from "./pages.ts";

test("a back-test's page stands alone, shows the chosen candidate, and keeps names as text", async () => {
  const cwd = temporaryFolder();
  const demand = "<!--<script><img src=x>.csv";
  const candidates = [1, 2].map((size) => autoscalerManifest(buffer(size), { name: `fixed-${size}` }));
  writeFileSync(join(cwd, "a.json"), JSON.stringify(candidates));
  writeFileSync(join(cwd, demand), "start,duration\n1772366400,60\n1772366410,60\n1772370000,60\n");
  const args = [MAIN, "backtest", "-f", "a.json", "--demand", demand, "--html", "out.html"];
  expect(await runProgram(process.execPath, args, { cwd })).toMatchObject({ code: 0 });

  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const url = pathToFileURL(join(cwd, "out.html")).href;
  const page = await openPage(browser, url, { home: url });
  await textOf(page.getByRole("heading", { level: 1 })).toBe(`Back-test of ${demand}`);
  const chosenRow = region(page, "Candidates").locator("[aria-current=true]");
  await textOf(chosenRow).toMatch(/^fixed-2 0 0\.00%/);

  await region(page, "Idle hours against misses").locator(".point", { hasText: "fixed-1" }).locator("circle").click();
  await textOf(chosenRow).toMatch(/^fixed-1 1 33\.33% 50 s/);
  const misses = region(page, "Over time").locator("figure", { hasText: "Misses per 15 s" });
  await misses.locator(".u-over").hover({ position: { x: 1, y: 10 } });
  await textOf(misses.locator(".u-legend")).toMatch(/2026-03-01 12:00:00.*Missed\W*1$/);
});
