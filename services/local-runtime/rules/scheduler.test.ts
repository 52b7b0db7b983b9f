import { expect, test } from "vitest";
import { hostPortsOf, schedule } from "./scheduler.ts";

const nodes = ["node-10", "node-2", "node-1"];
const podOn = (nodeName, ...hostPorts) => ({ server: "gs/default/other", nodeName, hostPorts });
const place = (scheduling, pods, hostPorts = []) => schedule({ scheduling, hostPorts }, nodes, pods);

test("Packed takes the fullest node and Distributed the emptiest, the lowest number first", () => {
  const pods = [podOn("node-1"), podOn("node-10"), podOn("node-10")];
  expect(place("Packed", pods)).toEqual({ nodeName: "node-10" });
  expect(place("Distributed", pods)).toEqual({ nodeName: "node-2" });
  expect(place("Distributed", [podOn("node-1")])).toEqual({ nodeName: "node-2" });
  expect(place("Packed", [])).toEqual({ nodeName: "node-1" });
});

test("a port in use on one node is in use on all, for that protocol", () => {
  const pods = [podOn("node-2", "7000/UDP")];
  expect(place("Distributed", pods, ["7000/UDP"]).unschedulable).toContain("7000/UDP is held by gs/default/other");
  expect(place("Packed", pods, ["7000/TCP"])).toEqual({ nodeName: "node-2" });
});

test("a port with the policy None takes its container port", () => {
  const ports = [
    { portPolicy: "None", protocol: "UDP", containerPort: 7654 },
    { portPolicy: "Static", protocol: "TCPUDP", containerPort: 1, hostPort: 7000 },
  ];
  expect(hostPortsOf(ports)).toEqual(["7654/UDP", "7000/TCP", "7000/UDP"]);
});
