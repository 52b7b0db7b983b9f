import { findNatsServer } from "../../infra/nats/find.ts";

/** Trying one also pulls the image, before the tests that would each do so. */
async function chooseNats(wanted) {
  if (wanted === "program") return wanted;
  if (wanted && wanted !== "container") throw new Error("TEST_NATS must be container or program");
  try {
    const { startNatsContainer } = await import("./nats-container.ts");
    await (await startNatsContainer("trial")).remove();
    return "container";
  } catch (error) {
    if (wanted) throw new Error(`TEST_NATS is container, but none starts: ${error.message}`);
    console.error(`Using the nats-server program, as no container starts: ${error.message}`);
    return "program";
  }
}

export async function setup(project) {
  // `up` runs the program, wherever the other tests' NATS runs.
  await findNatsServer({ onFetch: (source) => console.error(`Fetching nats-server from ${source}`) });
  project.provide("nats", await chooseNats(process.env.TEST_NATS));
}
