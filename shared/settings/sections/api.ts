import { flag, integer, port, secret, text } from "../define.ts";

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
