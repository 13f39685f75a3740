// Tells the user of the console's contact with its queue manager: an outage, a failover or an upgrade.

import { messageOf } from "../api/errors.js";
import { session } from "../api/session.js";
import { contact, isCutOff, watchContact } from "../pages/replication/contact.js";
import { outageBanner, outagePage } from "../pages/replication/outage.js";
import { h } from "../ui/dom.js";
import { showToast } from "../ui/toasts.js";
import { loginWatch } from "./login.js";

/** @import {Child} from "../ui/dom.js" */

/** Another instance's console has led here, or this address has come to lead to another instance. */
let hasMoved = location.search === "?moved";
if (hasMoved) history.replaceState(null, "", location.pathname + location.hash);

/** When the console last moved or was cut off, unless the user's login has been accepted since. */
let interruptedAt = hasMoved ? Date.now() : 0;

/** The instance that last served this page. */
let served = "";

export const watchConnection = () => watchContact(noteInterruptions);

function noteInterruptions() {
  const instance = contact.own?.instance ?? "";
  const isLoggedIn = Boolean(session.login.qmgr);
  if (isCutOff()) {
    if (isLoggedIn) interruptedAt = Date.now();
    return;
  }
  if (served && served !== instance) [hasMoved, interruptedAt] = [true, Date.now()];
  served = instance;
  if (!isLoggedIn || (loginWatch?.readAt ?? 0) <= interruptedAt) return;
  if (hasMoved && instance) showToast(movedText());
  [hasMoved, interruptedAt] = [false, 0];
}

const movedText = () => `The console has moved to instance ${served}.`;

const hasShownPage = () => Boolean(session.login.qmgr || loginWatch?.value);

/** It is shown if the console has had nothing else to show since it was opened. */
export const unservedPage = () => isCutOff() && !hasShownPage() && outagePage();

/** The server's console is in another folder than this script if it has changed. */
const isOutdated = () => contact.own && !import.meta.url.includes(`/@${contact.own.console}/`);

/**
 * @param {"alert" | "status"} role
 * @param {Child[]} children
 */
const banner = (role, ...children) =>
  h("div", { id: "connection", role, class: role === "status" ? "row notice" : "row" }, children);

export function connectionBanner() {
  if (isCutOff()) return hasShownPage() && banner("alert", outageBanner());
  if (loginWatch?.error) return banner("alert", h("p", {}, h("b", {}, messageOf(loginWatch.error))));
  if (isOutdated()) {
    return banner(
      "status",
      h("p", {}, "The queue manager runs another release of Ferry than this page came from."),
      h("button", { type: "button", onclick: () => location.reload() }, "Reload the console"),
    );
  }
  if (interruptedAt && loginWatch?.value && !session.login.qmgr) {
    const why = "Please log in again. A login does not outlast a restart or a failover.";
    return banner("status", h("p", {}, hasMoved && served && `${movedText()} `, why));
  }
  return undefined;
}
