// The overview's smaller cards.

import { obtainMemberLogin } from "../../api/memberlogins.js";
import { isAdmin } from "../../api/session.js";
import { button } from "../../ui/actions.js";
import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, card, definitionList, link, linkButton, nameText, note, problem, row } from "../../ui/elements.js";
import { formatAge, formatNumber, plural } from "../../ui/format.js";
import { refreshAll } from "../../ui/live.js";
import { table } from "../../ui/table.js";
import { channelURL, isInTrouble } from "./channels.js";

/** @import {PageContext} from "../../ui/page.js" */
/** @import {Picture, Status} from "./survey.js" */

const maxRows = 20;
const maxDeepest = 8;

/** @param {Picture} picture */
export function loginsCard({ wantingLogin }) {
  const logIn = async (/** @type {string} */ member) => {
    await obtainMemberLogin(member, "action");
    refreshAll();
  };
  return (
    wantingLogin.length > 0 &&
    card(
      "This page is incomplete",
      note(
        "These members want a login of their own, so their figures are missing. ",
        "A full repository's console needs no such logins.",
      ),
      row(wantingLogin.map((member) => button(`Log in to ${member}`, () => logIn(member)))),
    )
  );
}

/** @param {Picture} picture */
export function troubleCard({ channels }) {
  const troubled = channels.filter(isInTrouble);
  return (
    troubled.length > 0 &&
    card(
      "Channels in trouble",
      table({
        rows: troubled.slice(0, maxRows),
        key: (channel) => `${channel.from} ${channel.name}`,
        columns: [
          { title: "Channel", cell: (channel) => link(channel.name, channelURL(channel)) },
          { title: "From", cell: (channel) => nameText(channel.from) },
          { title: "To", cell: (channel) => nameText(channel.to) },
          { title: "State", cell: (channel) => badge(channel.state, channel.tone) },
          { title: "Waiting", cell: (channel) => formatNumber(channel.waiting), kind: "number" },
        ],
      }),
      troubled.length > maxRows && note(`The table leaves out ${plural(troubled.length - maxRows, "more channel")}.`),
    )
  );
}

/** @param {Status} status */
export const driftCard = ({ drift, last_reload: reload }) =>
  Boolean(drift.length > 0 || reload?.error) &&
  card(
    "Differences from the configuration file",
    reload?.error && problem(`The last reload failed: ${reload.error}`),
    drift.slice(0, maxRows).map((line) => h("p", {}, line)),
    drift.length > maxRows && note(`'ferry status' lists ${formatNumber(drift.length - maxRows)} more.`),
  );

/** @param {Status} status */
export const deepestCard = ({ name: on, deepest }) =>
  card(
    "Deepest queues",
    table({
      rows: deepest.slice(0, maxDeepest),
      key: (queue) => queue.name,
      ifEmpty: `No queue of ${on} holds a message.`,
      columns: [
        { title: "Queue", cell: (queue) => link(queue.name, pageURL(["queues", queue.name], { on })) },
        { title: "Depth", cell: (queue) => formatNumber(queue.depth), kind: "number" },
        { title: "Oldest", cell: (queue) => formatAge(queue.oldest_age_seconds), kind: "number" },
      ],
    }),
  );

/**
 * It stands in for the map of a queue manager that has no cluster and no partner.
 * @param {PageContext} context
 * @param {Status} status
 */
export const standaloneCard = (context, status) =>
  card(
    "This queue manager",
    note(`${status.name} is in no cluster, and exchanges no messages with another queue manager.`),
    definitionList([
      ["HTTP API", context.isLocal && h("code", {}, new URL("v1/", document.baseURI).href)],
      ["AMQP 1.0", status.amqp && h("code", {}, status.amqp)],
      ["QMID", status.qmid],
      ["Version", status.version],
    ]),
    isAdmin() &&
      row(
        linkButton("Create a queue", pageURL(["objects", "queues"], { new: "yes" })),
        linkButton("Create a channel", pageURL(["objects", "channels"], { new: "yes" })),
        linkButton("Run commands", pageURL(["mqsc"])),
      ),
  );
