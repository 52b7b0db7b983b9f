import { flag, port, secret, text } from "../define.ts";

export const api = {
  "api.host": text("127.0.0.1", "Where the api listens."),
  "api.port": port(8470, "The api's port."),
  "api.token": secret("The api's bearer token. `up` makes one if none is given."),
  "api.readToken": secret("A second bearer token, which can only read. `up` makes one if none is given."),
  "api.shadow": flag(false, "Refuse every change, even while the log is empty. On a shadow's log the api always does."),
};
