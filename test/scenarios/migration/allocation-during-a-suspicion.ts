export default {
  name: "a server allocated during a suspicion earns the long grace",
  servers: { match: [1, "Ready"] },
  timeline: [
    [0, "lose", 1],
    [59, "become", "match", "Allocated"],
    [599, "restore", 1],
  ],
  expect: [
    [0, "match", "MigrationSuspected"],
    [59, "match", "MigrationDeadlineMoved"],
    [599, "match", "MigrationCleared"],
  ],
  fates: { match: ["Allocated"] },
};
