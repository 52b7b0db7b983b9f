import { once } from "node:events";
import { request } from "node:https";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { DEFAULT_SETTINGS } from "../../../shared/settings/settings.ts";
import { authority, mountPair } from "../../../test/support/certificates.ts";
import { temporaryFolder } from "../../../test/support/folders.ts";
import { serverManifest } from "../../../test/support/manifests.ts";
import { MAX_REVIEW_BYTES, serveAdmission } from "./server.ts";

const ca = await authority();
const review = (object) => JSON.stringify({ request: { uid: "u", operation: "CREATE", object } });

async function start() {
  const directory = mountPair(temporaryFolder(), await ca.issue("first"));
  const settings = { ...DEFAULT_SETTINGS, "admission.port": 0, "admission.tlsDirectory": directory };
  const { endpoints, stop } = await serveAdmission({ settings, logger: pino({ level: "silent" }) });
  onTestFinished(stop);
  async function post(body, extraHeaders = {}) {
    const headers = { "content-type": "application/json", ...extraHeaders };
    const call = request(`${endpoints.admission}/mutate`, { method: "POST", ca: ca.cert, agent: false, headers });
    const [response] = await once(call.end(body), "response");
    const name = response.socket.getPeerCertificate().subject.CN;
    return { ...JSON.parse((await response.toArray()).join("")), name, code: response.statusCode };
  }
  return { directory, post };
}

test("a replaced certificate is served without a restart", async () => {
  const { directory, post } = await start();
  const ask = () => post(review(serverManifest()));
  expect(await ask()).toMatchObject({ name: "first", response: { uid: "u", allowed: true } });
  mountPair(directory, await ca.issue("second"));
  await expect.poll(ask, { timeout: 30_000, interval: 200 }).toMatchObject({ name: "second", code: 200 });
});

test("bad requests get their cause", async () => {
  const { post } = await start();
  for (const body of ["{", "null", "{}", review({})]) expect(await post(body)).toMatchObject({ code: 400 });
  expect(await post("", { "content-length": MAX_REVIEW_BYTES + 1 })).toMatchObject({ code: 413 });
  const { response } = await post(review(serverManifest({ counters: { KEY: {} } })).replace("KEY", "__proto__"));
  expect(response).toMatchObject({
    allowed: false,
    status: { code: 422, message: expect.stringMatching("__proto__") },
  });
});
