export default {
  name: "the brake does not hold a verdict on a node with a new UID",
  nodes: 3,
  servers: { a: [1, "Allocated"], b: [2, "Allocated"], c: [3, "Reserved"] },
  timeline: [
    [0, "lose", 1, 2, 3],
    [10, "edit", 3, { uid: "another" }],
    [20, "restore", 1, 2],
  ],
  expect: [
    [0, "a", "MigrationSuspected"],
    [0, "b", "MigrationSuspected"],
    [0, "c", "MigrationSuspected"],
    [0, "brake/migration", "MigrationBrakeEngaged"],
    [10, "c", "MigrationConfirmed"],
    [10, "c", "MarkedUnhealthy"],
    [10, "brake/migration", "MigrationBrakeReleased"],
    [20, "a", "MigrationCleared"],
    [20, "b", "MigrationCleared"],
  ],
  fates: { a: ["Allocated"], c: ["Unhealthy"] },
};
