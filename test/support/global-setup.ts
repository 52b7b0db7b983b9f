import { findNatsServer } from "../../infra/nats/find.ts";

/** Fetches nats-server, if need be, before the tests that would each do so. */
export async function setup() {
  await findNatsServer({ onFetch: (source) => console.error(`Fetching nats-server from ${source}`) });
}
