// Names and limits that Agones, Kubernetes or Matchyard have fixed. The sidecar loads this, so it imports nothing.

/** The Agones release whose contract Matchyard follows. */
export const AGONES_VERSION = "1.60.0";

export const DEFAULT_NAMESPACE = "default";

export const FLEET_LABEL = "agones.dev/fleet";
export const SET_LABEL = "agones.dev/gameserverset";
export const SDK_VERSION_ANNOTATION = "agones.dev/sdk-version";
export const LAST_ALLOCATED_ANNOTATION = "agones.dev/last-allocated";
export const ERRORED_AT_ANNOTATION = "agones.dev/errored-at";
export const DEV_ADDRESS_ANNOTATION = "agones.dev/dev-address";
export const SAFE_TO_EVICT_ANNOTATION = "cluster-autoscaler.kubernetes.io/safe-to-evict";
export const SDK_KEY_PREFIX = "agones.dev/sdk-";
export const PUBLIC_ADDRESS_ANNOTATION = "matchyard.dev/public-address";
export const SCALE_DOWN_DELAY_ANNOTATION = "matchyard.dev/scale-down-delay";
export const AVAILABILITY_TARGET_ANNOTATION = "matchyard.dev/availability-target";
export const CANARY_ANNOTATION = "matchyard.dev/canary";
export const PAUSED_ANNOTATION = "matchyard.dev/rollout-paused";
/** These two act once each time that their value changes. */
export const PROMOTE_ANNOTATION = "matchyard.dev/rollout-promote";
export const RETRY_ANNOTATION = "matchyard.dev/rollout-retry";
export const CHANGE_CAUSE_ANNOTATION = "kubernetes.io/change-cause";
export const AUTO_READY_ANNOTATION = "agones.dev/auto-ready";
export const RECYCLE_ANNOTATION = "agones.dev/recycle-gs";
/** The annotations that turn a dev server's behaviour on or off. */
export const DEV_SWITCHES: readonly string[] = [AUTO_READY_ANNOTATION, RECYCLE_ANNOTATION];
export const CLUSTER_ANNOTATION = "matchyard.dev/cluster";
/** Set in the reply to a repeated idempotency key, if the match that the key was given is over. */
export const MATCH_ENDED_ANNOTATION = "matchyard.dev/match-ended";
/** Only pods with Matchyard's sidecar have this volume. */
export const TOKEN_VOLUME = "matchyard-token";
/** What Matchyard last wrote on a Kubernetes object. */
export const BASELINE_ANNOTATION = "matchyard.dev/baseline";
export const LAST_APPLIED_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration";
export const FINALIZER = "agones.dev/controller";
export const SIDECAR_NAME = "agones-gameserver-sidecar";
/** Marks a Pod as a game server's. */
export const ROLE_LABEL = "agones.dev/role";
export const ROLE = "gameserver";

/** The most servers in one fleet or set. Every service holds every server in memory. */
export const MAX_REPLICAS = 100_000;
export const LARGEST_LIST_CAPACITY = 1_000n;

/** Makes the sidecar speak for a game that has no SDK. The others are its options. */
export const PROBE_ANNOTATION = "matchyard.dev/probe";
export const PROBE_PORT_ANNOTATION = "matchyard.dev/probe-port";
export const END_WHEN_EMPTY_ANNOTATION = "matchyard.dev/probe-end-when-empty";
export const JOIN_TIME_ANNOTATION = "matchyard.dev/probe-join-time";
export const ALLOCATE_ON_JOIN_ANNOTATION = "matchyard.dev/probe-allocate-on-join";
export const PROBE_ANNOTATIONS: readonly string[] = [
  PROBE_ANNOTATION,
  PROBE_PORT_ANNOTATION,
  END_WHEN_EMPTY_ANNOTATION,
  JOIN_TIME_ANNOTATION,
  ALLOCATE_ON_JOIN_ANNOTATION,
];
/** The probe that only looks whether the game listens, and so knows of no players. */
export const PORT_PROBE = "port";
export const TEEWORLDS_PROBE = "teeworlds";
/** The counter that a query probe keeps. */
export const PLAYERS_COUNTER = "players";
