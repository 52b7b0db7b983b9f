/** The dev server that the user asked for, and the stack that it is in. */
export interface Wanted {
  name?: string;
  namespace?: string;
  file?: string;
  data?: string;
  server?: string;
  token?: string;
}

export interface Attachment {
  name: string;
  namespace: string;
  /** The gateway, or the api in front of it. */
  url: string;
  /** Good for that server alone. */
  token: string;
}

/** Applies the dev server if need be, and gets its token. The command line supplies this, as it talks to the api. */
export type PrepareAttachment = (wanted: Wanted) => Promise<Attachment>;
