export default {
  name: "an address that returns while the runtime is down gets no verdict",
  servers: { match: [1, "Allocated"] },
  timeline: [
    [0, "change", 1, "198.51.100.9"],
    [45, "runtime", "down"],
    [50, "restore", 1],
    [900, "runtime", "up"],
  ],
  expect: [
    [0, "match", "MigrationSuspected"],
    [900, "match", "MigrationCleared"],
  ],
  fates: { match: ["Allocated"] },
};
