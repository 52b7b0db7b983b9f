import { z } from "zod";
import { integer, port, secret, text, value } from "../define.ts";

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
