// Keeps `session.login` the same as the browser's cookie, which all its tabs share.

import { apiEvents, call } from "../api/client.js";
import { APIError } from "../api/errors.js";
import { forgetMemberLogins } from "../api/memberlogins.js";
import { seesAll, session } from "../api/session.js";
import { currentAddress, go, pageURL } from "../ui/address.js";
import { watch } from "../ui/live.js";
import { clearToasts, showToast } from "../ui/toasts.js";
import { route } from "./router.js";

/** @import {Schemas} from "../api/types.js" */
/** @import {Live} from "../ui/live.js" */

/** @type {Schemas["Login"]} */
const nobody = { user: "", role: "", qmgr: "" };

const otherTabs = new BroadcastChannel("login");

/**
 * It is also how the console knows whether the queue manager answers.
 * @type {Live<Schemas["Login"]> | undefined}
 */
export let loginWatch;

/** The user has asked for the next change of login, and needs no word of it. */
let isExpected = false;

export function watchLogin() {
  const live = watch(new AbortController().signal, async (signal) => adopt(await readLogin(signal)), 3000);
  otherTabs.onmessage = () => live.restart();
  apiEvents.addEventListener("unauthenticated", () => live.refresh());
  addEventListener("focus", () => live.refresh());
  loginWatch = live;
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Schemas["Login"]>}
 */
async function readLogin(signal) {
  try {
    return await call("GET", "login", { signal });
  } catch (error) {
    if (error instanceof APIError && error.status === 401) return nobody;
    throw error;
  }
}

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
  // An address that was left by another user may name a member that this one cannot ask.
  if (login.qmgr && !seesAll() && currentAddress().member !== login.qmgr)
    go(pageURL([""], { on: "" }), { replace: true });
  route();
  return login;
}

/** Call it when this tab has changed the cookie. */
export async function announceLogin() {
  isExpected = true;
  otherTabs.postMessage("changed");
  await loginWatch?.restart();
}

export async function logOut() {
  try {
    await call("DELETE", "login", { quiet: true });
  } catch (error) {
    const hasEnded = error instanceof APIError && error.status === 401;
    if (!hasEnded) throw error;
  }
  await announceLogin();
  go(pageURL([""], { on: "" }));
}
