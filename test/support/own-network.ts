// Tests that change a firewall. Each runs in a second vitest, in namespaces that end with it, so it needs no root and
// cannot touch the machine's own network.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readlinkSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";

const VITEST = fileURLToPath(new URL("../../node_modules/vitest/vitest.mjs", import.meta.url));
const NAMESPACES = ["--user", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"];
/** `ip netns` keeps its names in /run. The shell stays, to collect the games that lose their parent. */
const PREPARE_AND_RUN = 'mount -t tmpfs tmpfs /run && ip link set lo up && "$@"; exit $?';

const network = () => readlinkSync("/proc/self/ns/net");

function refuseAnyOtherNetwork() {
  expect(network()).not.toBe(process.env.TEST_OUTER_NETWORK);
  const links = JSON.parse(execFileSync("ip", ["-json", "link", "show", "up"]));
  expect(links.map(({ ifname }) => ifname)).toEqual(["lo"]);
}

async function runInside({ name, file }) {
  const pattern = `^${name.replace(/[^\w ]/g, "\\$&")}$`;
  const vitest = [process.execPath, VITEST, "run", "--project", file.projectName, file.filepath, "-t", pattern];
  const env = {
    ...process.env,
    PATH: `${process.env.PATH}:/usr/sbin`,
    NO_COLOR: "1",
    TEST_NATS: "program",
    TEST_OUTER_NETWORK: network(),
  };
  const child = spawn("unshare", [...NAMESPACES, "sh", "-c", PREPARE_AND_RUN, "sh", ...vitest], { env });
  onTestFinished(() => void child.kill("SIGKILL"));
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => (output += text)).pipe(process.stdout, { end: false });
  }
  const [code] = await once(child, "close");
  expect(code, "see above; this test needs Linux with user namespaces, nftables and iproute2").toBe(0);
  expect(output).toMatch(/Tests +1 passed/);
}

/** `body` starts with nothing but a loopback. */
export function testInOwnNetwork(name, body) {
  test(name, ({ task }) => {
    if (!process.env.TEST_OUTER_NETWORK) return runInside(task);
    refuseAnyOtherNetwork();
    return body();
  });
}
