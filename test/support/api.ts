// The api in the test's own process, and its OpenAPI document as a judge of answers.
import { Ajv2020 } from "ajv/dist/2020.js";
import { start } from "../../services/api/service.ts";
import { systemClock } from "../../shared/support/clock.ts";

export const TOKENS = { "api.token": "full-token", "api.readToken": "read-token" };

export const fastClock = (haste) => ({ ...systemClock, after: (ms, action) => systemClock.after(ms / haste, action) });

export async function startApi(log, settings = {}, clock = systemClock) {
  let running;
  const keep = async (context) => {
    running = await start({ ...context, clock });
    let stopped;
    const { stop } = running;
    running.stop = () => (stopped ??= stop());
    return running;
  };
  const url = (await log.start("api", keep, { ...TOKENS, ...settings })).endpoints.api;
  const call = (path, { token = TOKENS["api.token"], headers, ...init } = {}) =>
    fetch(url + path, { ...init, headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers } });
  return { url, call, stop: running.stop };
}

/** Gives the faults of a value by the schema at a path of keys in the document. */
export function judgeOf(document) {
  const ajv = new Ajv2020({ strict: false, validateFormats: false, inlineRefs: false }).addSchema(document, "api");
  return (keys, value) => {
    const pointer = keys.map((key) => encodeURIComponent(String(key).replaceAll("/", "~1"))).join("/");
    const validate = ajv.getSchema(`api#/${pointer}`);
    return validate(value) ? [] : validate.errors.map(({ instancePath, message }) => `${instancePath} ${message}`);
  };
}
