import { expect, test } from "vitest";
import { readOptions } from "./options.ts";

const environment = {
  GAMESERVER_NAME: "game",
  POD_NAMESPACE: "default",
  MATCHYARD_GATEWAY_URL: "http://127.0.0.1:8473",
  MATCHYARD_TOKEN_FILE: "token",
  MATCHYARD_SIDECAR_DIRECTORY: "sidecar",
};

test("the defaults are Agones's, and a flag beats its variable", () => {
  const variables = { ...environment, LOG_LEVEL: "Debug", HTTP_PORT: "1" };
  expect(readOptions(["--gameserver-name", "other", "--health-address="], variables)).toMatchObject({
    server: "gs/default/other",
    address: "localhost",
    healthAddress: "",
    grpcPort: 9357,
    httpPort: 1,
    healthPort: 8080,
    logLevel: "debug",
  });
});

test.each([
  ["--grpc-port=70000", "--grpc-port (or GRPC_PORT) must be from 0 to 65535"],
  ["--gateway-url=gateway:8473", "must be an http(s) URL"],
  ["--pod-namespace=", "--pod-namespace (or POD_NAMESPACE) must be set"],
  ["--log-level=loud", "must be one of"],
  ["--grcp-port=1", "--grcp-port"],
])("%s is refused", (flag, cause) => {
  expect(() => readOptions([flag], environment)).toThrow(cause);
});
