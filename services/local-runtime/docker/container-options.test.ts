import { expect, test } from "vitest";
import { containerSettings } from "../../../shared/local/container-settings.ts";
import { gameOptions, sidecarOptions } from "./container-options.ts";

const POD = { podUid: "u", podIp: "172.17.0.2", nodeName: "node-1", hostIp: "", sidecarPorts: { grpc: 1, http: 2 } };
const SIDECAR = { image: "s", program: "p", token: "t", gatewayUrl: "http://127.0.0.1:1", publishAddress: "0.0.0.0" };

const serverWith = (container, pod = {}, ports = []) => ({
  name: "one",
  namespace: "default",
  ports,
  spec: {
    container: "game",
    sdkServer: { grpcPort: 9357, httpPort: 9358, logLevel: "Info" },
    template: { spec: { containers: [{ name: "game", image: "studio/arena:2", ...container }], ...pod } },
  },
});

test("each port policy and protocol is published, and the tunnel only on loopback", () => {
  const server = serverWith({ args: ["$(PORT)"] }, {}, [
    { portPolicy: "Dynamic", protocol: "TCPUDP", containerPort: 19_359, hostPort: 7001 },
    { portPolicy: "Static", protocol: "UDP", containerPort: 19_359, hostPort: 7002 },
    { portPolicy: "Passthrough", protocol: "TCP", containerPort: 7003, hostPort: 7003 },
    { portPolicy: "None", protocol: "UDP", containerPort: 27_015 },
  ]);
  const on = (...ports) => ports.map((port) => ({ HostIp: "0.0.0.0", HostPort: String(port) }));
  expect(sidecarOptions(server, SIDECAR).HostConfig.PortBindings).toEqual({
    "19359/tcp": on(7001),
    "19359/udp": on(7001, 7002),
    "7003/tcp": on(7003),
    "27015/udp": on(27_015),
    "19361/tcp": [{ HostIp: "127.0.0.1", HostPort: "" }],
  });
  expect(gameOptions(server, POD, "id")).toMatchObject({ Entrypoint: undefined, Cmd: ["19359"] });
});

test("a container gets its command, user, limits and empty folders, and is told what it does not get", () => {
  const container = {
    command: ["/game/$(MODE)"],
    args: ["$(IP)"],
    env: [
      { name: "MODE", value: "duel" },
      { name: "IP", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } },
    ],
    resources: { limits: { cpu: "1m", memory: "0.5Gi" } },
    securityContext: { runAsUser: 0, capabilities: { add: ["NET_RAW", "CHOWN"] } },
    volumeMounts: [
      { name: "scratch", mountPath: "/scratch" },
      { name: "maps", mountPath: "/maps" },
    ],
  };
  const server = serverWith(container, {
    securityContext: { runAsUser: 7, runAsGroup: 8, fsGroup: 9 },
    volumes: [
      { name: "scratch", emptyDir: {} },
      { name: "maps", hostPath: { path: "/" } },
    ],
  });
  const options = gameOptions(server, POD, "id");
  expect(options).toMatchObject({ Entrypoint: ["/game/duel"], Cmd: ["172.17.0.2"], User: "0:8" });
  expect(options.HostConfig).toMatchObject({ CpuQuota: 1_000, Memory: 2 ** 29, GroupAdd: ["9"] });
  expect(options.HostConfig).toMatchObject({ CapAdd: ["CHOWN"], CapDrop: ["NET_RAW"] });
  expect(Object.keys(options.HostConfig.Tmpfs)).toEqual(["/scratch"]);
  expect(containerSettings(server.spec.template, container).omitted).toEqual([
    expect.stringContaining('volume "maps" is not mounted'),
    expect.stringContaining('"NET_RAW" is not added'),
  ]);
});
