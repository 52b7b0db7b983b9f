import { expect, test } from "vitest";
import { GATEWAY_AUDIENCE } from "../../shared/agones/kube-objects.ts";
import { FailingWork } from "../../shared/service/failing-work.ts";
import { DEFAULT_SETTINGS } from "../../shared/settings/settings.ts";
import { deferred } from "../../shared/support/async.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { silentLogger } from "../../test/support/services.ts";
import { readyServer, serverApplied, World } from "../../test/support/world.ts";
import { PodTokens, REVIEWS_PER_ADDRESS } from "./pod-tokens.ts";
import { admitPod, reviewedPod } from "./rules/pod-token.ts";

const POD = { key: "gs/default/game", podUid: "pod-gs/default/game" };
const extra = {
  "authentication.kubernetes.io/pod-name": ["game"],
  "authentication.kubernetes.io/pod-uid": [POD.podUid],
};
const user = { username: "system:serviceaccount:default:agones-sdk", extra };
const GOOD = { authenticated: true, audiences: [GATEWAY_AUDIENCE], user };

const token = (claims = {}) =>
  `head.${Buffer.from(JSON.stringify({ aud: [GATEWAY_AUDIENCE], exp: 2_000, ...claims })).toString("base64url")}.seal`;

function reviewer() {
  const api = { nowMs: 1_000_000, reviews: 0, answer: async () => ({ status: GOOD }) };
  const request = () => {
    api.reviews++;
    return api.answer();
  };
  const clock = { ...systemClock, now: () => api.nowMs };
  return {
    api,
    tokens: new PodTokens(
      { settings: DEFAULT_SETTINGS, clock, logger: silentLogger, failing: new FailingWork(clock) },
      { request },
    ),
  };
}

test("a review counts only for our audience, a service account and a pod", () => {
  expect(reviewedPod(GOOD)).toEqual(POD);
  for (const fault of [
    { authenticated: false },
    { audiences: undefined },
    { audiences: ["https://kubernetes.default.svc"] },
    { user: { ...user, username: "default:agones-sdk" } },
    { user: { ...user, extra: {} } },
  ]) {
    expect(reviewedPod({ ...GOOD, ...fault })).toBeUndefined();
  }
});

test("only the logged pod gets in, and one that is not logged yet is told to try again", () => {
  const world = new World().given(readyServer("game"), serverApplied("new"));
  expect(admitPod(world.state, POD)).toEqual({ server: { key: POD.key, uid: "uid-game" } });
  expect(admitPod(world.state, { ...POD, podUid: "a namesake" }).status).toBe(403);
  expect(admitPod(world.state, { ...POD, key: "gs/elsewhere/game" }).status).toBe(403);
  expect(admitPod(world.state, { ...POD, key: "gs/default/new" }).status).toBe(503);
  world.given({ type: "PodDeleted", entity: POD.key, podUid: POD.podUid });
  expect(admitPod(world.state, POD).status).toBe(403);
});

test("while the API server is away, a known token works until it expires and a new one is not called bad", async () => {
  const { api, tokens } = reviewer();
  expect(await tokens.identify(token(), "a")).toEqual(POD);
  api.answer = () => Promise.reject(new Error("connection refused"));
  expect(await tokens.identify(token(), "a")).toEqual(POD);
  await expect(tokens.identify(token({ jti: "new" }), "a")).rejects.toThrow("try again");
  api.nowMs = 2_000_000;
  expect(await tokens.identify(token(), "a")).toBeUndefined();
});

test("what cannot be ours costs no review, and one address cannot take every turn", async () => {
  const { api, tokens } = reviewer();
  for (const bad of ["junk", "a.b.c", token({ aud: "other" })]) expect(await tokens.identify(bad, "a")).toBeUndefined();
  expect(api.reviews).toBe(0);

  const slow = deferred();
  api.answer = () => slow.promise.then(() => ({ status: {} }));
  const waiting = Array.from({ length: REVIEWS_PER_ADDRESS }, () => tokens.identify(token(), "a"));
  await expect(tokens.identify(token(), "a")).rejects.toThrow("too many");
  waiting.push(tokens.identify(token(), "b"));
  slow.resolve();
  expect(new Set(await Promise.all(waiting))).toEqual(new Set([undefined]));
  expect(await tokens.identify(token(), "a")).toBeUndefined();
  expect(api.reviews).toBe(REVIEWS_PER_ADDRESS + 2);
});
