import { expect, test } from "vitest";
import { DEFAULT_SETTINGS } from "../../shared/settings/settings.ts";
import { exposureOf } from "./exposure.ts";

const exposure = (set) =>
  exposureOf({
    ...DEFAULT_SETTINGS,
    ...Object.fromEntries(Object.entries(set).map(([key, value]) => [`allocator.${key}`, value])),
  });

test.each([
  [{}, "plaintext"],
  [{ host: "::1" }, "plaintext"],
  [{ host: "localhost", grpcPort: 0, httpPort: 0 }, "plaintext"],
  [{ host: "0.0.0.0", disableTls: true, tlsDirectory: "a" }, "plaintext"],
  [{ host: "0.0.0.0", tlsDirectory: "a", clientCaDirectory: "b", disableMtls: true }, "tls"],
  [{ host: "0.0.0.0", tlsDirectory: "a", clientCaDirectory: "b" }, "mtls"],
  [{ tlsDirectory: "a", clientCaDirectory: "b" }, "mtls"],
])("%j is served as %s", (set, expected) => expect(exposure(set)).toBe(expected));

test.each([
  [{ host: "0.0.0.0" }, /allocator.tlsDirectory.*allocator.clientCaDirectory.*allocator.disableTls/],
  [{ host: "" }, "allocator.tlsDirectory"],
  [{ host: "127.example.com" }, "allocator.tlsDirectory"],
  [{ host: "::", disableMtls: true }, "allocator.tlsDirectory"],
  [{ clientCaDirectory: "b" }, "allocator.tlsDirectory"],
  [{ tlsDirectory: "a" }, /allocator.clientCaDirectory.*allocator.disableMtls/],
])("%j is refused", (set, message) => expect(() => exposure(set)).toThrow(message));
