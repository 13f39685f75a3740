// A table of each cluster's members.

import { isAdmin } from "../../api/session.js";
import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, card, link, nameText, note } from "../../ui/elements.js";
import { formatNumber } from "../../ui/format.js";
import { table } from "../../ui/table.js";
import { connectionName } from "./channels.js";
import { roleOf } from "./graph.js";
import { drainButton, removeButton, suspensionButton } from "./memberactions.js";
import { foreignNote, isUp, memberURL, sharesName, stateOf } from "./members.js";

/** @import {Member} from "./members.js" */
/** @import {Picture} from "./survey.js" */

/** @param {Picture} picture */
export const memberCards = (picture) =>
  picture.own.clusters.map(({ name, role }) =>
    card(
      `Members of ${name}`,
      picture.roster.incomplete.includes(name) &&
        h("p", { class: "warn" }, "No full repository has given a whole list, so members may be missing."),
      memberTable(picture, name, role),
      foreignNote(picture.roster.members.filter((member) => member.cluster === name)),
    ),
  );

/**
 * @param {Picture} picture
 * @param {string} cluster
 * @param {string} ownRole
 */
function memberTable(picture, cluster, ownRole) {
  const all = picture.roster.members;
  const rows = all.filter((member) => member.cluster === cluster);
  const mayAct = isAdmin() && !rows.some((member) => member.isForeign);
  return table({
    rows,
    key: (member) => member.qmid,
    ifEmpty:
      ownRole === "none"
        ? `${picture.own.name} is not a member of it. The doctor says why.`
        : `${picture.own.name} has not listed them. Its own console may.`,
    columns: [
      {
        title: "Member",
        cell: (member) => [
          link(member.name, memberURL(member, all)),
          sharesName(member, all) && note(nameText(member.qmid)),
        ],
      },
      { title: "State", cell: (member) => badge(...stateOf(member, picture.silent)) },
      { title: "Repository", cell: (member) => roleOf(picture, member) },
      { title: "Address", cell: (member) => nameText(connectionName(member.address)), minor: true },
      { title: "Messages", cell: (member) => messagesOn(picture, member), kind: "number" },
      mayAct && {
        title: "Actions",
        kind: "actions",
        cell: (member) =>
          isUp(member) ? [suspensionButton(member), drainButton(member, memberURL(member, all))] : removeButton(member),
      },
    ],
  });
}

/**
 * @param {Picture} picture
 * @param {Member} member
 */
function messagesOn({ statuses }, { name, qmid }) {
  const status = statuses.get(name);
  if (status?.qmid !== qmid) return h("span", { class: "dim" }, "not known");
  return link(formatNumber(status.messages), pageURL(["queues"], { on: name, sort: "-depth" }));
}
