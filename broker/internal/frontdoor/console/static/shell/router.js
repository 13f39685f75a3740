// Opens the page that the address names.

import { messageOf } from "../api/errors.js";
import { seesAll, session } from "../api/session.js";
import { currentAddress, go } from "../ui/address.js";
import { closeDialogs } from "../ui/dialogs.js";
import { drawNow, h } from "../ui/dom.js";
import { heading, note, problem } from "../ui/elements.js";
import { PageContext } from "../ui/page.js";
import { offeredPages } from "./pages.js";

/** @import {Child} from "../ui/dom.js" */
/** @import {Entry} from "./pages.js" */

/** @type {{identity: string, entry: Entry, view: () => Child, leave: AbortController} | undefined} */
let open;

/** @type {Entry} */
const unknownPage = {
  path: "?",
  title: "No such page",
  open: () => () => [heading("No such page"), note("This address is wrong, or is not open to your role.")],
};

/** Follows the address and the login. The open page stays if only the query has changed. */
export function route() {
  const { page, names, member } = currentAddress();
  // A link, Back or another user's address may name a member, which only administrators and readers can ask.
  if (session.login.qmgr && member !== session.login.qmgr && !seesAll()) return go("#/", { replace: true });
  const identity = JSON.stringify([page, names, member, session.login]);
  if (identity === open?.identity) return drawNow();
  open?.leave.abort();
  open = undefined;
  closeDialogs();
  document.title = "Ferry";
  if (!session.login.qmgr) return drawNow();
  const offered = offeredPages();
  const entry = offered.find((entry) => entry.path === page) ?? (page === "" ? offered[0] : unknownPage);
  const leave = new AbortController();
  open = { identity, entry, leave, view: entry.open(new PageContext(member, names, leave.signal)) };
  document.title = [names.at(-1), entry.title, member, "Ferry"].filter(Boolean).join(" · ");
  drawNow();
  scrollTo(0, 0);
  if (!document.activeElement?.closest("header")) document.querySelector("main")?.focus({ preventScroll: true });
}

/** The path of the menu's entry for the open page. */
export const currentSection = () => open && (open.entry.under ?? open.entry.path);

/** A view that throws would stop every redraw, and leave old figures looking current. */
export function pageView() {
  try {
    return open && h("div", { class: "stack", key: open.identity }, open.view());
  } catch (error) {
    reportError(error);
    return problem(`A fault in the console keeps it from showing this page. Please report it: ${messageOf(error)}`);
  }
}
