// The ways to a cluster queue's messages on other members.

import { seesAll } from "../../api/session.js";
import { go, pageURL, parameter, withQuery } from "../../ui/address.js";
import { checkbox } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { link } from "../../ui/elements.js";
import { plural } from "../../ui/format.js";

/** @import {Schemas} from "../../api/types.js" */

const maxHostLinks = 6;

export const instancesChoice = () =>
  checkbox("Show the messages of all instances in the cluster", {
    checked: parameter("instances") === "all",
    oninput: ({ currentTarget }) => go(withQuery({ instances: currentTarget.checked && "all", after: "" })),
  });

/**
 * Leads to the other hosts' own lists, which need no CLWLGET, with the same search. Of too many, it keeps the deepest.
 * @param {string} name
 * @param {string} member
 * @param {Schemas["QueueInstance"][]} instances
 */
export function hostLinks(name, member, instances) {
  const hosts = instances.flatMap(({ qmgr, type, status }) =>
    type === "local" && qmgr !== member && status ? [{ qmgr, depth: status.depth }] : [],
  );
  const deepest = hosts.toSorted((a, b) => b.depth - a.depth).slice(0, maxHostLinks);
  const search = { find: parameter("find"), for: parameter("for") };
  const toHost = (/** @type {{qmgr: string, depth: number}} */ { qmgr, depth }) =>
    h(
      "span",
      { key: qmgr },
      link(`Browse on ${qmgr}`, pageURL(["queues", name], { on: qmgr, tab: "messages", ...search })),
      h("span", { class: "dim" }, ` (${plural(depth, "message")})`),
    );
  return (
    seesAll() && [
      hosts.filter((host) => deepest.includes(host)).map(toHost),
      hosts.length > deepest.length && link("All instances", pageURL(["queues", name], { tab: "instances" })),
    ]
  );
}
