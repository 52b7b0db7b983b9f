export default {
  name: "a read from before an outage of everything confirms nothing",
  servers: { match: [1, "Allocated"] },
  timeline: [
    [0, "change", 1, "198.51.100.9"],
    [1, "migration", "down"],
    [65, "runtime", "down"],
    [100, "restore", 1],
    [200, "migration", "up"],
    [210, "runtime", "up"],
  ],
  expect: [
    [0, "match", "MigrationSuspected"],
    [210, "match", "MigrationCleared"],
  ],
  fates: { match: ["Allocated"] },
};
