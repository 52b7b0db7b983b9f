import { defineConfig } from "vitest/config";

/** These tests share one cluster or engine, and may restart any part of it. */
const deployed = {
  fileParallelism: false,
  testTimeout: 300_000,
  hookTimeout: 300_000,
  expect: { poll: { timeout: 90_000, interval: 250 } },
};

/** Unit tests share their modules, so those that replace one run with the integration tests, which do not. */
const MOCKS_MODULES = "{services,shared}/**/*.mocked.test.ts";

const NO_ENGINE = "test/support/no-engine.ts";

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: "unit",
          setupFiles: NO_ENGINE,
          include: ["{shared,services,infra}/**/*.test.ts", "test/{scenarios,simulation}/**/*.test.ts"],
          exclude: [MOCKS_MODULES],
          testTimeout: 60_000,
          // A new process for each file would cost more than most files do.
          isolate: false,
        },
      },
      {
        test: {
          name: "integration",
          setupFiles: NO_ENGINE,
          include: ["test/integration/**/*.test.ts", MOCKS_MODULES],
          // Generous, because tests wait on conditions: a limit is reached only by a test that is failing anyway.
          testTimeout: 180_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 60_000, interval: 50 } },
        },
      },
      {
        test: {
          name: "browser",
          setupFiles: NO_ENGINE,
          include: ["test/browser/**/*.test.ts"],
          testTimeout: 180_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 60_000, interval: 50 } },
        },
      },
      {
        test: {
          name: "games",
          setupFiles: NO_ENGINE,
          include: ["test/games/**/*.test.ts"],
          testTimeout: 180_000,
          expect: { poll: { timeout: 60_000, interval: 100 } },
        },
      },
      {
        test: {
          name: "faults",
          setupFiles: NO_ENGINE,
          include: ["test/faults/**/*.test.ts"],
          // Each file runs many processes, and some print how long recovery takes.
          fileParallelism: false,
          testTimeout: 600_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 90_000, interval: 50 } },
        },
      },
      {
        test: {
          name: "package",
          setupFiles: NO_ENGINE,
          include: ["test/package/**/*.test.ts"],
          // Each test installs and builds from nothing.
          testTimeout: 900_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 120_000, interval: 250 } },
        },
      },
      {
        test: {
          name: "cluster",
          include: ["test/cluster/**/*.test.ts"],
          globalSetup: "test/cluster/global-setup.ts",
          ...deployed,
        },
      },
      { test: { name: "agones", include: ["test/agones/**/*.test.ts"], ...deployed } },
      { test: { name: "upgrade", include: ["test/upgrade/**/*.test.ts"], ...deployed } },
      { test: { name: "compose", include: ["test/compose/**/*.test.ts"], ...deployed } },
    ],
    globalSetup: "test/support/global-setup.ts",
    maxWorkers: 2,
  },
});
