// What the console says while the queue manager is not active at this page's address.

import { session } from "../../api/session.js";
import { h } from "../../ui/dom.js";
import { card, heading, note, row, stack } from "../../ui/elements.js";
import { formatTimeOfDay } from "../../ui/format.js";
import { table } from "../../ui/table.js";
import { isAtOwnAddress, isThisPage, sameViewAt, urlOf } from "./addresses.js";
import { contact, currentList } from "./contact.js";
import { consoleLink, roleBadge } from "./instances.js";

/** @import {InstanceList} from "./addresses.js" */

const roleTexts = {
  active: "is giving up the active role",
  standby: "is a standby",
  joining: "is catching up with the others",
  copying: "is copying the journal",
  waiting: "is not in a group",
  down: "has a disk that hangs or is full",
};

function headline() {
  const { own, isSilent, answeredAt } = contact;
  const { qmgr } = session.login;
  const who = own?.instance ? `Instance ${own.instance}${qmgr && ` of ${qmgr}`}` : qmgr || "The queue manager";
  if (isSilent)
    return `${who} ${answeredAt ? `has not answered since ${formatTimeOfDay(answeredAt)}` : "does not answer"}.`;
  return `${who} ${roleTexts[own?.instances.find(({ name }) => name === own.instance)?.role ?? "standby"]}.`;
}

/** @param {string} text The server's words, with its commands in backquotes. */
const sentence = (text) =>
  `${text.charAt(0).toUpperCase()}${text.slice(1)}. `.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));

/** Says what is known of the active instance, and what happens next. */
function explanation() {
  const { own } = contact;
  if (!own?.instance) return "Check that it is running, and that this browser can reach it. This page keeps trying.";
  const list = currentList();
  if (list?.active === own.instance) return "The other instances say that it is still active. This page keeps trying.";
  if (list?.active) return [`Instance ${list.active} is active. `, outlook(own, true)];
  if (!list?.problem) return ["It is not known which instance is active. ", outlook(own)];
  return [list !== own && `Instance ${list.instance} says: `, sentence(list.problem), outlook(own)];
}

/** @param {InstanceList} own */
function outlook(own, isAnyActive = false) {
  if (contact.isHeld) return "This tab stays here, so that you lose nothing that you have typed or begun.";
  if (!isAtOwnAddress(own)) return "This page goes on as soon as its address leads to the active instance.";
  // An instance of an earlier release does not answer this page, although the browser can open it.
  if (isAnyActive) return "If this page does not move there by itself, follow the link.";
  return "This page moves to the active instance as soon as this browser can reach one.";
}

/** Leads to the active instance or, if nobody says which that is, to each of the others. */
function waysOn() {
  const { own } = contact;
  const list = currentList();
  if (!own) return [];
  const names = list ? [list.active] : own.instances.map(({ name }) => name);
  return names.map((name) => {
    const url = urlOf(list ?? own, name);
    if (!url || name === own.instance || isThisPage(url)) return undefined;
    const props = { key: name, class: "button", href: sameViewAt(url), target: contact.isHeld && "_blank" };
    return h("a", props, `Open instance ${name}`, contact.isHeld && " in a new tab");
  });
}

/** It goes above a page whose figures are from before the outage. */
export const outageBanner = () => [h("p", {}, h("b", {}, headline()), " ", explanation()), waysOn()];

/** It takes the place of the page, if the console was opened during the outage. */
export function outagePage() {
  const list = currentList();
  return h(
    "div",
    { class: "stack outage", key: "outage" },
    heading(headline()),
    stack(h("p", { role: "status" }, explanation()), row(waysOn())),
    list &&
      !list.active && [
        card(`The instances, as ${list.instance} sees them`, instanceTable(list)),
        list.instances.some(({ role }) => role === "down") &&
          note("Start the instances that are down. More than half of the instances must run."),
      ],
  );
}

/** @param {InstanceList} list */
const instanceTable = (list) =>
  table({
    rows: list.instances,
    key: ({ name }) => name,
    columns: [
      { title: "Instance", cell: ({ name }) => name },
      { title: "Role", cell: ({ role }) => role && roleBadge(role) },
      { title: "Console", kind: "text", cell: ({ url }) => consoleLink(url, location.hash) },
    ],
  });
