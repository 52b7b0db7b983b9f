// Builds the previous release if need be, and prints two lines: its folder, and the path of its nats-server.
import { createVitest } from "vitest/node";

// Node 20 cannot load TypeScript by itself.
const vitest = await createVitest("test", { config: false, watch: false });
const { buildReleased, findReleasedNats, RELEASED_ROOT } = await vitest.import("./test/support/released.ts");
const [nats] = await Promise.all([findReleasedNats(), buildReleased()]);
await vitest.close();
console.log(`${RELEASED_ROOT}\n${nats}`);
