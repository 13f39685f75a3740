import { call } from "../api/client.js";
import { form, submit } from "../ui/actions.js";
import { field, input, textOf } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { problem } from "../ui/elements.js";
import { announceLogin, refusal } from "./login.js";
import { signInOffer } from "./signin.js";

/** @param {FormData} data */
async function logIn(data) {
  const body = { username: textOf(data, "username"), password: data.get("password") };
  await call("POST", "login", { body, quiet: true });
  await announceLogin();
}

export const loginForm = () =>
  h(
    "div",
    { class: "card login stack", key: "login" },
    h("h1", {}, "Log in"),
    refusal && problem(refusal),
    signInOffer(),
    form(
      logIn,
      field("User", input({ name: "username", autocomplete: "username", ref: (element) => element.focus() })),
      field(
        "Password or token",
        input({ name: "password", type: "password", autocomplete: "current-password", required: true }),
      ),
      submit("Log in"),
    ),
  );
