// Runs before each test file that has no engine of its own. Whatever a manifest names, no stack may then reach the
// machine's Docker engine. Only nats-container.ts uses that, by the address that is put aside here.
process.env.TEST_DOCKER_HOST ??= process.env.DOCKER_HOST ?? "";
process.env.DOCKER_HOST = "unix:///nonexistent/docker.sock";
