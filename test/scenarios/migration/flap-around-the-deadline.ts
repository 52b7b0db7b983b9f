export default {
  name: "a flap around the deadline ends nothing",
  servers: { match: [1, "Allocated"] },
  timeline: [
    [0, "change", 1, "198.51.100.9"],
    [59.999, "restore", 1],
    [60.001, "change", 1, "198.51.100.9"],
    [120, "restore", 1],
  ],
  expect: [
    [0, "match", "MigrationSuspected"],
    [59.999, "match", "MigrationCleared"],
    [60.001, "match", "MigrationSuspected"],
    [120, "match", "MigrationCleared"],
  ],
  fates: { match: ["Allocated"] },
};
