export default {
  name: "three of ten nodes are not more than 30 percent",
  nodes: 10,
  servers: { a: [1, "Allocated"], b: [2, "Allocated"], c: [3, "Reserved"] },
  timeline: [[0, "lose", 1, 2, 3]],
  expect: [
    [0, "a", "MigrationSuspected"],
    [0, "b", "MigrationSuspected"],
    [0, "c", "MigrationSuspected"],
    [600, "a", "MigrationConfirmed"],
    [600, "a", "MarkedUnhealthy"],
    [600, "b", "MigrationConfirmed"],
    [600, "b", "MarkedUnhealthy"],
    [600, "c", "MigrationConfirmed"],
    [600, "c", "MarkedUnhealthy"],
  ],
  fates: { a: ["Unhealthy"] },
};
