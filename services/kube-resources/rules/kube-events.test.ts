import { expect, test } from "vitest";
import { NOT_EVALUATED } from "../../../shared/domain/autoscalers.ts";
import { Incident } from "../../../test/scenarios/incident.ts";
import { kubeEventOf } from "./kube-events.ts";

const able = { ...NOT_EVALUATED, ableToScale: true, desiredReplicas: 4, lastAppliedPolicy: "Buffer" };
const limited = { ...able, scalingLimited: true };

test.each([
  [able, { ...NOT_EVALUATED, message: "fleet arena does not exist" }, "Warning FailedGetFleet"],
  [able, { ...NOT_EVALUATED, message: "Webhook: the reply has no response" }, "Warning FleetAutoscaler"],
  [able, limited, "Warning ScalingLimited"],
  [limited, { ...limited, currentReplicas: 4 }, undefined],
  [able, { ...able, lastAppliedPolicy: "Chain:base:Buffer" }, "Normal ChainPolicy"],
  [able, { ...able, lastScaleMs: 1 }, "Normal AutoScalingFleet"],
])("an autoscaler's change of status %# gives its Event", (was, status, expected) => {
  const autoscaler = { key: "fas/default/scaler", spec: { fleetName: "arena" } };
  const event = { type: "AutoscalerStatusChanged", entity: autoscaler.key, status };
  const kubeEvent = kubeEventOf({ event, before: { ...autoscaler, status: was }, after: { ...autoscaler, status } });
  expect(kubeEvent && `${kubeEvent.type} ${kubeEvent.reason}`).toBe(expected);
});

test.each([
  ["an address that changed", { addresses: [{ type: "ExternalIP", address: "203.0.113.99" }] }, true],
  ["a replaced node", { uid: "new" }, false],
])("the Event for the verdict on %s gives a deadline only if there was one", (_name, edit, hasDeadline) => {
  const incident = new Incident({ nodes: 1, servers: { a: [1, "Allocated"] } });
  incident.edit(1, edit);
  incident.runUntil(120);
  const event = incident.events.find(({ type }) => type === "MigrationConfirmed");
  const server = incident.world.state.server(event.entity);
  const { message } = kubeEventOf({ event, before: server, after: server });
  expect(message.includes("deadline")).toBe(hasDeadline);
});
