// The api in the test's own process, and a validator of its responses against its OpenAPI document.
import { Ajv2020 } from "ajv/dist/2020.js";
import { start } from "../../services/api/service.ts";
import { systemClock } from "../../shared/support/clock.ts";

export const TOKENS = { "api.token": "full-token", "api.readToken": "read-token" };

export const fastClock = (speedUp) => ({
  ...systemClock,
  after: (ms, action) => systemClock.after(ms / speedUp, action),
});

export async function startApi(log, settings = {}, clock = systemClock) {
  let running;
  const startWithClock = async (context) => {
    running = await start({ ...context, clock });
    let stopped;
    const { stop } = running;
    running.stop = () => (stopped ??= stop());
    return running;
  };
  const url = (await log.start("api", startWithClock, { ...TOKENS, ...settings })).endpoints.api;
  const call = (path, { token = TOKENS["api.token"], headers, ...init } = {}) =>
    fetch(url + path, { ...init, headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers } });
  return { url, call, stop: running.stop };
}

/** Returns a function that validates a value against the schema at a path of keys, and lists the errors. */
export function schemaValidator(document) {
  const ajv = new Ajv2020({ strict: false, validateFormats: false, inlineRefs: false }).addSchema(document, "api");
  return (keys, value) => {
    const pointer = keys.map((key) => encodeURIComponent(String(key).replaceAll("/", "~1"))).join("/");
    const validate = ajv.getSchema(`api#/${pointer}`);
    return validate(value) ? [] : validate.errors.map(({ instancePath, message }) => `${instancePath} ${message}`);
  };
}
