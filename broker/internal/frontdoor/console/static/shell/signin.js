// Sign-in at the company's OpenID Connect provider, which sends the browser back to this page with a code.

import { call } from "../api/client.js";
import { messageOf } from "../api/errors.js";
import { form, submit } from "../ui/actions.js";
import { note, problem, stack } from "../ui/elements.js";
import { readOnce } from "../ui/live.js";
import { announceLogin } from "./login.js";

/** @import {Live} from "../ui/live.js" */

const redirect_uri = location.origin + location.pathname;

/** While this tab is signing in, its storage has under this key the page to come back to. */
const pending = "signingInFor";

/** @type {Live<{offered: boolean}> | undefined} */
let provider;
let lastFailure = "";

/** The form that begins a sign-in, if the queue manager offers one. */
export function signInOffer() {
  provider ??= readOnce(new AbortController().signal, (signal) => call("GET", "login/oidc", { signal }));
  return (
    (provider.value?.offered || lastFailure) &&
    stack(
      form(begin, submit("Sign in with your company account"), lastFailure && problem(lastFailure)),
      note("Or log in here:"),
    )
  );
}

async function begin() {
  lastFailure = "";
  /** @type {{url: string}} */
  const { url } = await call("POST", "login/oidc", { body: { redirect_uri }, quiet: true });
  sessionStorage.setItem(pending, location.hash);
  setTimeout(() => location.assign(url)); // The browser would warn of leaving while this action runs.
}

/** Finishes the sign-in that this tab began, if the provider has just sent the browser back. */
export async function finishSignIn() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("code") && !answer.has("error")) return;
  const page = sessionStorage.getItem(pending);
  sessionStorage.removeItem(pending);
  history.replaceState(null, "", redirect_uri + (page ?? ""));
  if (page === null) return; // Anybody can make a link with a code, or with an error's text.
  if (answer.has("error")) {
    lastFailure = `The provider did not sign you in: ${answer.get("error_description") || answer.get("error")}`;
    return;
  }
  const body = { redirect_uri, state: answer.get("state"), code: answer.get("code") };
  await call("PUT", "login/oidc", { body, quiet: true }).then(announceLogin, (error) => {
    lastFailure = messageOf(error);
  });
}
