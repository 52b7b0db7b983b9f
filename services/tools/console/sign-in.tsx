import { useEffect, useRef, useState } from "preact/hooks";
import { pastedToken } from "./token.ts";

interface Props {
  refused: boolean;
  onToken(token: string, remember: boolean): void;
}

export function SignIn({ refused, onToken }: Props) {
  const token = useRef<HTMLInputElement>(null);
  const remember = useRef<HTMLInputElement>(null);
  useEffect(() => token.current?.focus(), [token]);
  const [lacksToken, setLacksToken] = useState(false);
  const submit = (event: Event) => {
    event.preventDefault();
    const given = pastedToken(token.current?.value ?? "");
    setLacksToken(!given);
    if (given) onToken(given, remember.current?.checked ?? false);
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <h1 class="brand">Matchyard</h1>
        <p>
          Sign in with the api's read-only token. <code>matchyard&nbsp;up</code> prints a link that does this for you,
          and that you can paste here.
        </p>
        {(refused || lacksToken) && (
          <p class="notice" data-tone="bad" role="alert">
            {lacksToken ? "There is no token in that." : "The api refused that token."}
          </p>
        )}
        <label>
          Token
          <input ref={token} type="password" autoComplete="off" required />
        </label>
        <label class="choice">
          <input ref={remember} type="checkbox" /> Stay signed in on this browser
        </label>
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
