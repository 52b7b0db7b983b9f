/**
 * Node's arguments for a sidecar's process, of which there is one for each game server. They take about 12 MB off its
 * memory, and more once it has been busy. NODE_OPTIONS allows none of them.
 */
export const SIDECAR_NODE_FLAGS = [
  // Loading the modules would grow V8's young generation by megabytes that a sidecar never needs.
  "--semi-space-growth-factor=1",
  // Compiled code and the compilers' own memory would add about 7 MB, and a sidecar mostly waits.
  "--no-turbofan",
  "--no-maglev",
  "--no-sparkplug",
  "--optimize-for-size",
] as const;
