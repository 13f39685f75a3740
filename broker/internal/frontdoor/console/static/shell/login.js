// Keeps `session.login` the same as the browser's cookie, which all its tabs share.

import { apiEvents, call } from "../api/client.js";
import { APIError } from "../api/errors.js";
import { forgetMemberLogins } from "../api/memberlogins.js";
import { session } from "../api/session.js";
import { go, pageURL } from "../ui/address.js";
import { watch } from "../ui/live.js";
import { clearToasts, showToast } from "../ui/toasts.js";
import { route } from "./router.js";

/** @import {Schemas} from "../api/types.js" */
/** @import {Live} from "../ui/live.js" */

/** @type {Schemas["Login"]} */
const nobody = { user: "", role: "", qmgr: "" };

const notAuthorized = 2035;

const otherTabs = new BroadcastChannel("login");

/**
 * It is also how the console knows whether the queue manager answers.
 * @type {Live<Schemas["Login"]> | undefined}
 */
export let loginWatch;

/** Why the queue manager refuses the user whom this browser has logged in, if it does. */
export let refusal = "";

/** The user has asked for the next change of login, and needs no word of it. */
let isExpected = false;

export function watchLogin() {
  const live = watch(new AbortController().signal, async (signal) => adopt(await readLogin(signal)), 3000);
  otherTabs.onmessage = () => live.reread();
  apiEvents.addEventListener("unauthenticated", () => live.refresh());
  addEventListener("focus", () => live.refresh());
  loginWatch = live;
}

/**
 * A user who has been blocked can do nothing, not even log out. So that is nobody, and another may log in.
 * @param {AbortSignal} signal
 * @returns {Promise<Schemas["Login"]>}
 */
async function readLogin(signal) {
  try {
    /** @type {Schemas["Login"]} */
    const login = await call("GET", "login", { signal });
    refusal = "";
    return login;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    refusal = error.status === 401 ? "" : error.message;
    return nobody;
  }
}

/**
 * @param {unknown} error
 * @returns {error is APIError}
 */
const isRefusal = (error) => error instanceof APIError && (error.status === 401 || error.reason === notAuthorized);

/** @param {Schemas["Login"]} login */
function adopt(login) {
  const before = session.login;
  if (JSON.stringify(login) === JSON.stringify(before)) return login;
  session.login = login;
  forgetMemberLogins();
  clearToasts();
  if (before.qmgr && !isExpected && login.user !== before.user) {
    showToast(login.qmgr ? `This browser has logged in as ${login.user}.` : "Your session has ended.");
  }
  isExpected = false;
  route();
  return login;
}

/** Call it when this tab has changed the cookie. */
export async function announceLogin() {
  isExpected = true;
  otherTabs.postMessage("changed");
  await loginWatch?.reread();
}

export async function logOut() {
  try {
    await call("DELETE", "login", { quiet: true });
  } catch (error) {
    if (!isRefusal(error)) throw error;
  }
  await announceLogin();
  go(pageURL([""], { on: "" }));
}
