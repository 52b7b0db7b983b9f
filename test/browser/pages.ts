import { join } from "node:path";
import { expect, onTestFinished } from "vitest";

export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

/**
 * A page in a profile of its own. When the test ends, it must have asked only for `home`, thrown nothing, broken no
 * rule of its content policy, and opened no dialog. `SCREENSHOTS=DIR` keeps the pictures that tests take.
 */
export async function openPage(browser, url, { home = new URL(url).origin, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 900 }, ...options });
  context.setDefaultTimeout(60_000);
  const requests = [];
  const faults = [];
  context.on("request", (request) => requests.push(request.url()));
  context.on("weberror", (error) => faults.push(error.error().message));
  context.on("dialog", (dialog) => {
    faults.push(dialog.message());
    return dialog.dismiss();
  });
  context.on("console", (line) => {
    if (/Content Security Policy|Trusted/.test(line.text())) faults.push(line.text());
  });
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
    expect(requests.filter((request) => !request.startsWith(home))).toEqual([]);
  });
  const page = await context.newPage();
  await page.goto(url);
  return Object.assign(page, { requested: requests });
}

export async function screenshot(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}

export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const details = (page) => page.getByRole("complementary", { name: "Details" });

/** Polls an element's text, with its white space evened out. */
export const textOf = (locator) => expect.poll(async () => (await locator.innerText()).replace(/\s+/g, " "));

export const tiles = (page) => textOf(page.locator(".tiles"));

/** Presses Tab until the focus is on the element, which fails if the keyboard cannot reach it. */
export async function tabTo(page, locator) {
  await locator.waitFor();
  for (let presses = 0; presses < 80; presses++) {
    if (await locator.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  throw new Error(`Tab does not reach ${locator}`);
}

export async function signIn(page, text) {
  await page.getByLabel("Token").fill(text);
  await page.keyboard.press("Enter");
}

/** The page needs the clipboard's permissions. */
export async function copyLink(page) {
  const copied = () => page.evaluate(() => navigator.clipboard.readText());
  await page.evaluate(() => navigator.clipboard.writeText(""));
  await page.getByRole("button", { name: "Copy link" }).click();
  await expect.poll(copied).not.toBe("");
  return copied();
}

/** The texts of the elements that are hidden, reach past the side of the screen, or overlap the next. */
export const misplaced = (locator) =>
  locator.evaluateAll((elements) => {
    const boxes = elements.map((element) => element.getBoundingClientRect());
    const overlap = (a, b) => b && a.right > b.left && b.right > a.left && a.bottom > b.top && b.bottom > a.top;
    const isBad = (box, next) => box.width === 0 || box.left < 0 || box.right > screen.width || overlap(box, next);
    return elements.filter((_, index) => isBad(boxes[index], boxes[index + 1])).map((element) => element.textContent);
  });
