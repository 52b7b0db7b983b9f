// What the simulator runs of this tree. Where the previous release has the same thing, the name must be the same.

export * from "../../dist/services/allocator/rules/allocate.js";
export { start as startAutoscaler } from "../../dist/services/autoscaler/service.js";
export * from "../../dist/services/fleet/rules/fleet.js";
export * from "../../dist/services/fleet/rules/set.js";
export * from "../../dist/services/lifecycle/rules/lifecycle.js";
export * from "../../dist/services/lifecycle/rules/policy.js";
export * from "../../dist/services/migration/rules/migration.js";
export * from "../../dist/services/sdk-gateway/rules/apply-call.js";
export * from "../../dist/services/tools/replay/verify/verify.js";
export * from "../../dist/shared/domain/fleet-conditions.js";
export * from "../../dist/shared/domain/format.js";
export * from "../../dist/shared/domain/game-server.js";
export * from "../../dist/shared/domain/migration.js";
export * from "../../dist/shared/domain/observe.js";
export * from "../../dist/shared/domain/raise-format.js";
export * from "../../dist/shared/domain/state.js";
export * from "../../dist/shared/log/fold.js";
export * from "../../dist/shared/log/log-time.js";
export * from "../../dist/shared/log/reader.js";
export * from "../../dist/shared/log/record.js";
export * from "../../dist/shared/log/writer.js";
export * from "../../dist/shared/service/commits.js";
export * from "../../dist/shared/service/read-suspected-nodes.js";
export * from "../../dist/shared/service/reconcile.js";
