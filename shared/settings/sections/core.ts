// Settings of the event log, and of the services that serve it and trim it.
import { z } from "zod";
import { flag, integer, port, secret, text, value } from "../define.ts";

export const core = {
  "log.level": value(z.enum(["fatal", "error", "warn", "info", "debug", "trace"]), "info", "The least level logged."),
  "nats.url": text("", "NATS servers, separated by commas. Empty: `up` starts its own."),
  "nats.token": secret("The token that NATS asks for. A user and password may stand in the URL instead."),
  "nats.replicas": integer(1, 1, 5, "Copies of the stream, when it is first made. Use 3 in production."),
  "nats.storeBytes": integer(
    0,
    0,
    Number.MAX_SAFE_INTEGER,
    "What each NATS server may store: its `max_file_store`, which a client cannot read. 0: not known.",
  ),
  "witness.file": text("", "Holds the log's last known position, to detect a loss. `up` keeps one in its folder."),
  "witness.configMap": text(
    "",
    "NAMESPACE/NAME, where kube-resources keeps that position. The file is then only read.",
  ),
  "health.host": text("127.0.0.1", "Where `serve` and `up` answer `/live`, `/ready` and `/metrics`."),
  "health.port": port(0, "The port for those. 0 picks a free one, which is logged."),
};

export const api = {
  "api.host": text("127.0.0.1", "Where the api listens."),
  "api.port": port(8470, "The api's port."),
  "api.token": secret("The api's bearer token. `up` makes one if none is given."),
  "api.readToken": secret("A second bearer token, which can only read. `up` makes one if none is given."),
  "api.shadow": flag(false, "Refuse every change, even while the log is empty. On a shadow's log the api always does."),
  "api.historyMegabytes": integer(
    2048,
    64,
    65_536,
    "The most heap for the process that reads history for the console.",
  ),
  "api.historyIdleSeconds": integer(300, 1, 86_400, "That process stops once no console has asked for this long."),
};

export const archivist = {
  "archivist.retentionSeconds": value(z.number().positive(), 7 * 24 * 3600, "How much history the log keeps."),
  "archivist.retentionBytes": integer(
    0,
    0,
    Number.MAX_SAFE_INTEGER,
    "The most that the log and its snapshots may take. 0: a share of what NATS may store.",
  ),
  "archivist.snapshotSeconds": value(z.number().positive(), 600, "The time between snapshots, while anything changes."),
  "archivist.snapshotRecords": integer(20_000, 1, 1e9, "This many new records bring a snapshot sooner."),
};
