// Sign-in at the company's OpenID Connect provider, which sends the browser back to this page with a code.

import { form, submit } from "./actions.js";
import { call } from "./api.js";
import { h } from "./dom.js";

const redirect_uri = location.origin + location.pathname;

/** While this tab is signing in, its storage has under this key the page to come back to. */
const pending = "signingInFor";

/**
 * Returns the form that begins a sign-in, if the queue manager offers one.
 * @param {string} failure Why the last one failed.
 */
export async function signInForm(failure) {
  /** @type {{offered: boolean}} */
  const { offered } = await call("GET", "login/oidc", { member: "" }).catch(() => ({ offered: failure !== "" }));
  if (!offered) return undefined;
  const lastFailure = h("p", { class: "bad", role: "alert", hidden: failure === "" }, failure);
  const begin = async () => {
    lastFailure.hidden = true;
    /** @type {{url: string}} */
    const { url } = await call("POST", "login/oidc", { body: { redirect_uri }, member: "" });
    sessionStorage.setItem(pending, location.hash);
    location.assign(url);
  };
  return h(
    "div",
    { class: "stack" },
    form(begin, submit("Sign in with your company account"), lastFailure),
    h("p", { class: "dim" }, "Or log in here:"),
  );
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
    throw new Error(`The provider did not sign you in: ${answer.get("error_description") || answer.get("error")}`);
  }
  const body = { redirect_uri, state: answer.get("state"), code: answer.get("code") };
  await call("PUT", "login/oidc", { body, member: "" });
}
