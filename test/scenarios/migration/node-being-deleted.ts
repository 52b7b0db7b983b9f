export default {
  name: "a node that is being deleted gets no verdict",
  servers: { match: [1, "Allocated"] },
  timeline: [
    [0, "lose", 1],
    [10, "edit", 1, { deleting: true }],
    [20, "change", 1, "198.51.100.9"],
  ],
  expect: [
    [0, "match", "MigrationSuspected"],
    [10, "match", "MigrationCleared"],
  ],
  fates: { match: ["Allocated"] },
};
