// A game that uses Agones's own SDK for Node, and so gRPC. It labels itself once its watch has shown it Ready.
const AgonesSDK = require("@google-cloud/agones-sdk");

async function main() {
  const sdk = new AgonesSDK();
  await sdk.connect();
  setInterval(() => sdk.health(() => {}), 500);
  await sdk.ready();
  await new Promise((resolve) => sdk.watchGameServer(({ status }) => status.state === "Ready" && resolve()));
  const { status } = await sdk.getGameServer();
  await sdk.setLabel("seen", status.state);
}

process.on("SIGTERM", () => process.exit(0));
main();
