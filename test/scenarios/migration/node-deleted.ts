export default {
  name: "a node that is gone gets no verdict",
  servers: { match: [1, "Allocated"] },
  timeline: [[0, "remove", 1]],
  expect: [],
  fates: { match: ["Allocated"] },
};
