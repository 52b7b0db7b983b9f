// The repository's docker-compose.yml, under a project name and ports that leave a developer's own stack alone.
import { randomInt } from "node:crypto";
import { fileURLToPath } from "node:url";
import { runProgram } from "../support/stack.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const IMAGE = process.env.MATCHYARD_IMAGE;
if (!IMAGE) throw new Error("run these tests with `npm run test:compose`");

const firstPort = randomInt(200, 300) * 100;
export const PROJECT = `matchyard-test-${firstPort}`;
export const API = `127.0.0.1:${firstPort}`;
export const ALLOCATOR_HTTP = `http://127.0.0.1:${firstPort + 2}`;

export const env = {
  ...process.env,
  COMPOSE_PROJECT_NAME: PROJECT,
  COMPOSE_FILE: `${ROOT}docker-compose.yml:${ROOT}test/compose/override.yml`,
  MATCHYARD_API_PORT: firstPort,
  MATCHYARD_ALLOCATOR_GRPC_PORT: firstPort + 1,
  MATCHYARD_ALLOCATOR_HTTP_PORT: firstPort + 2,
  MATCHYARD_PING_PORT: firstPort + 3,
  MATCHYARD_GAMESERVERS_MIN_PORT: firstPort + 10,
  MATCHYARD_GAMESERVERS_MAX_PORT: firstPort + 19,
};

export async function run(program, args, options = {}) {
  const { code, stdout, stderr } = await runProgram(program, args, { env, cwd: ROOT, ...options });
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} ended with ${code}: ${stderr}${stdout}`);
  return stdout;
}

export const docker = (...args) => run("docker", args);
export const compose = (...args) => docker("compose", ...args);
export const up = (...flags) => compose("up", "-d", "--wait", ...flags);

/** What `docker inspect` says of each service's container, by the service's name. */
export async function containers() {
  const ids = (await compose("ps", "--all", "--quiet")).trim().split("\n");
  const inspected = JSON.parse(await docker("inspect", ...ids));
  return Object.fromEntries(inspected.map((one) => [one.Config.Labels["com.docker.compose.service"], one]));
}
