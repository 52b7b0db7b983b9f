export const STOP_GRACE_MS = 3_000;

/** Names something to end when the service stops, or fails to start. All of them are ended at once. */
export type OnStop = (stop: () => unknown) => void;
