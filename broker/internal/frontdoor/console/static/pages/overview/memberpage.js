// #/members lists the members, and #/members/NAME has one, with its drain. A QMID may stand for the name.

import { isAdmin } from "../../api/session.js";
import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import {
  badge,
  card,
  definitionList,
  heading,
  link,
  linkButton,
  nameText,
  note,
  spacer,
  stack,
} from "../../ui/elements.js";
import { formatNumber, formatTime, plural } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { table } from "../../ui/table.js";
import { deepestCard, loginsCard } from "./cards.js";
import { connectionName } from "./channels.js";
import { drainCard, readProgress } from "./drain.js";
import { removeButton, suspensionButton } from "./memberactions.js";
import { foreignNote, isUp, memberURL, oncePerQMgr, readRoster, stateOf } from "./members.js";
import { memberCards } from "./membertable.js";
import { Survey } from "./survey.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {Page, PageContext} from "../../ui/page.js" */
/** @import {Member, Roster} from "./members.js" */
/** @import {Status} from "./survey.js" */

const maxConnections = 8;

/** @type {Page} */
export const membersPage = (context) => (context.names.length > 0 ? oneMember(context) : allMembers(context));

/** @type {Page} */
function allMembers(context) {
  const survey = new Survey(context);
  return () => [
    heading("Members"),
    show(survey.live, (value) => {
      const picture = survey.picture(value);
      if (value.own.clusters.length === 0) return note(`${context.member} is in no cluster.`);
      return [loginsCard(picture), memberCards(picture)];
    }),
  ];
}

/** @type {Page} */
function oneMember(context) {
  const [identity] = context.names;
  const roster = context.watch((signal) => readRoster(context, signal));
  const progress = context.watch((signal) => readProgress(identity, signal), { pause: 1000 });
  const connections = watchConnections(context, identity);

  /** @param {Member} member */
  const details = (member) =>
    show(progress, (value) =>
      h(
        "div",
        { class: "split" },
        stack(drainCard(member, value, Boolean(progress.current)), connectionsCard(connections, member.name)),
        stack(factsCard(value.status), deepestCard(value.status)),
      ),
    );

  return () => {
    const rows = roster.value?.members.filter(({ name, qmid }) => name === identity || qmid === identity) ?? [];
    const running = oncePerQMgr(rows).length === 1 ? rows.find((row) => isUp(row) && !row.isForeign) : undefined;
    return [
      heading(
        ["Member ", nameText(rows[0]?.name ?? identity)],
        spacer,
        running && linkButton(`Overview of ${running.name}`, pageURL([""], { on: running.name })),
        linkButton("All members", pageURL(["members"])),
      ),
      show(roster, (list) => (rows.length > 0 ? membershipCard(rows, list) : notListed(context, identity, list))),
      running && details(running),
    ];
  };
}

/**
 * @param {PageContext} context
 * @param {string} identity
 * @param {Roster} roster
 */
const notListed = (context, identity, { incomplete }) =>
  note(
    incomplete.length > 0
      ? `${context.member} knows no member ${identity}, and no full repository has given it a whole list.`
      : `${identity} is not a member of any cluster of ${context.member}.`,
  );

/**
 * @param {Member[]} rows
 * @param {Roster} roster
 */
function membershipCard(rows, roster) {
  const isShared = oncePerQMgr(rows).length > 1;
  return card(
    "Clusters",
    isShared && h("p", { class: "warn" }, "More than one queue manager has this name. Their QMIDs tell them apart."),
    table({
      rows,
      key: ({ cluster, qmid }) => `${cluster} ${qmid}`,
      columns: [
        { title: "Cluster", cell: (member) => nameText(member.cluster) },
        { title: "State", cell: (member) => badge(...stateOf(member)) },
        { title: "Repository", cell: (member) => member.role },
        { title: "Address", cell: (member) => nameText(connectionName(member.address)) },
        {
          title: "QMID",
          cell: (member) => (isShared ? link(member.qmid, memberURL(member, roster.members)) : nameText(member.qmid)),
        },
        isAdmin() && {
          title: "Actions",
          kind: "actions",
          cell: (member) => !member.isForeign && [isUp(member) && suspensionButton(member), removeButton(member)],
        },
      ],
    }),
    foreignNote(rows),
    !rows.some(isUp) && note("It does not answer. Start it or, if it is lost for good, remove it by force."),
  );
}

/** @param {Status} status */
const factsCard = ({ name: on, version, started, amqp, messages, local_queues: queues }) =>
  card(
    "Details",
    definitionList([
      ["Messages", link(`${formatNumber(messages)} on ${plural(queues, "queue")}`, pageURL(["queues"], { on }))],
      ["Started", formatTime(started)],
      ["AMQP 1.0", amqp],
      ["Version", version],
    ]),
  );

/**
 * @param {PageContext} context
 * @param {string} member
 * @returns {Live<Schemas["ConnectionList"]>}
 */
const watchConnections = (context, member) =>
  context.watch((signal) =>
    context.call("GET", "connections", { member, signal, query: { where: "type=USER", max: maxConnections } }),
  );

/**
 * @param {Live<Schemas["ConnectionList"]>} live
 * @param {string} on
 */
const connectionsCard = (live, on) =>
  card(
    "Applications",
    show(live, ({ connections, total }) => [
      table({
        rows: connections,
        key: (connection) => connection.id,
        ifEmpty: "No application is connected.",
        columns: [
          { title: "Application", cell: (c) => link(c.application || c.id, pageURL(["connections", c.id], { on })) },
          { title: "User", cell: (c) => c.user && nameText(c.user) },
          { title: "Address", cell: (c) => c.connection_name && nameText(c.connection_name), minor: true },
          { title: "Uncommitted", cell: (c) => formatNumber(c.uncommitted_gets + c.uncommitted_puts), kind: "number" },
        ],
      }),
      total > connections.length && link(`All ${plural(total, "connection")}`, pageURL(["connections"], { on })),
    ]),
  );
