import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: "unit",
          include: ["{shared,services,infra}/**/*.test.ts", "test/scenarios/**/*.test.ts"],
          testTimeout: 60_000,
        },
      },
      {
        test: {
          name: "integration",
          include: ["test/integration/**/*.test.ts"],
          // Generous, because tests wait on conditions: a limit is reached only by a test that is failing anyway.
          testTimeout: 180_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 60_000, interval: 50 } },
        },
      },
      {
        test: {
          name: "package",
          include: ["test/package/**/*.test.ts"],
          // Each test installs and builds from nothing.
          testTimeout: 900_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 120_000, interval: 250 } },
        },
      },
    ],
    globalSetup: "test/support/global-setup.ts",
    maxWorkers: 2,
  },
});
