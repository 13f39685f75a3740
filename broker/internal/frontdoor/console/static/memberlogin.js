// A member that does not take this queue manager's word for who the user is wants a login of its own. The console's
// cookie holds no secret to pass on, so the user is asked. Such logins stay in this page's memory and are never stored.
import { button, form, submit } from "./actions.js";
import { field, h } from "./dom.js";

/**
 * The value of Ferry-Member-Login for each member that wants one. It is blank until the user has given a login.
 * @type {Map<string, string>}
 */
const logins = new Map();

/**
 * The open dialogs, which concurrent requests share.
 * @type {Map<string, Promise<boolean>>}
 */
const asking = new Map();

/**
 * The members whose dialog was cancelled on this page. Its polls must not open that again.
 * @type {Set<string>}
 */
const declined = new Set();
addEventListener("hashchange", () => declined.clear());

export const forgetMemberLogins = () => logins.clear();

/** @param {string} member */
export const lacksMemberLogin = (member) => logins.get(member) === "";

/** @param {Headers} headers */
export function addMemberLogins(headers) {
  for (const login of logins.values()) if (login) headers.append("Ferry-Member-Login", login);
}

/**
 * Handles a member's demand for a login, and resolves to whether the request should be sent again.
 * @param {string} member
 * @param {string} user The name to suggest.
 * @param {"action" | "page" | "background"} purpose Only what the user has asked for opens a dialog.
 */
export async function askMemberLogin(member, user, purpose) {
  const wasRefused = Boolean(logins.get(member));
  logins.set(member, "");
  if (purpose === "background" || (purpose === "page" && declined.has(member))) return false;
  const answer = asking.get(member) ?? showDialog(member, user, wasRefused).finally(() => asking.delete(member));
  asking.set(member, answer);
  return answer;
}

/**
 * @param {string} member
 * @param {string} suggested
 * @param {boolean} wasRefused
 * @returns {Promise<boolean>}
 */
function showDialog(member, suggested, wasRefused) {
  const user = h("input", { name: "member-user", autocomplete: "off", autocapitalize: "none" });
  const secret = h("input", {
    name: "member-secret",
    type: "password",
    autocomplete: "off",
    required: true,
    autofocus: true,
  });
  const dialog = h("dialog", { "aria-label": `Log in to ${member}` });
  user.value = suggested.replace(/^\w+:/, ""); // A provider's user logs in without the provider's prefix.
  dialog.append(
    form(
      async () => {
        const bytes = new TextEncoder().encode(`${user.value.trim()}:${secret.value}`);
        logins.set(member, `${member} Basic ${btoa(String.fromCharCode(...bytes))}`);
        dialog.close();
      },
      h("h2", {}, `Log in to ${member}`),
      h("p", {}, `${member} asks for a login of its own. It will see what you type, and so will this queue manager.`),
      wasRefused && h("p", { class: "bad", role: "alert" }, `The password or token is not valid on ${member}.`),
      field("User", user),
      field("Password or token", secret),
      h(
        "div",
        { class: "row" },
        submit("Log in"),
        button("Cancel", () => dialog.close()),
      ),
    ),
  );
  const page = location.hash;
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      const given = Boolean(logins.get(member));
      if (!given && location.hash === page) declined.add(member);
      resolve(given);
    };
  });
}
