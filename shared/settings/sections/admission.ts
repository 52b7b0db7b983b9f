import { port, text } from "../define.ts";

export const admission = {
  "admission.host": text("127.0.0.1", "Where the admission webhook listens."),
  "admission.port": port(8443, "The admission webhook's HTTPS port."),
  "admission.tlsDirectory": text("", "A folder with the webhook's `tls.crt` and `tls.key`. Empty: no webhook."),
};
