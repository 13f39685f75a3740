// The tabs of a queue's page. Only the open one reads anything.

import { isReader, seesAll } from "../../api/session.js";
import { pageURL, parameter } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { card, note, stack, tabs } from "../../ui/elements.js";
import { show } from "../../ui/live.js";
import { PageContext } from "../../ui/page.js";
import { recentEvents } from "../events/recent.js";
import { historyCharts } from "../history/charts.js";
import { messageBrowser } from "../messages/browser.js";
import { putForm } from "../messages/put.js";
import { attributesCard } from "../objects/actions.js";
import { handleList } from "./handles.js";
import { instanceTable } from "./instances.js";
import { statisticsCard } from "./summary.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {Subject} from "./subject.js" */

/**
 * @typedef {object} Tab
 * @property {string} id
 * @property {string} title
 * @property {() => unknown} applies
 * @property {(context: PageContext) => () => Child} open
 * @property {boolean} [isKept] Another tab only hides it, so that all that was entered in its form stays.
 */

const unlisted = "This queue manager lists no instances. If it runs an earlier release of Ferry, ask another member.";

/** @param {() => Child} view */
const inCard = (view) => () => card("", view());

/**
 * @param {PageContext} page
 * @param {Subject} subject
 * @returns {Tab[]}
 */
function allTabs(page, subject) {
  const { name } = subject;
  return [
    {
      id: "messages",
      title: "Messages",
      applies: () => subject.mayHaveMessages,
      open(context) {
        const browser = messageBrowser(context, name);
        return inCard(() => browser(subject.queue, subject.totals.current?.total?.instances));
      },
    },
    {
      id: "put",
      title: "Put",
      applies: () => !isReader() && subject.type !== "model",
      open: (context) => inCard(putForm(context, { queue: name })),
      isKept: true,
    },
    {
      id: "instances",
      title: "Instances",
      applies: () => subject.isInCluster,
      open: () => inCard(() => show(subject.totals, ({ total }) => (total ? instanceTable(total) : note(unlisted)))),
    },
    {
      id: "history",
      title: "History",
      applies: () => subject.type === "local" && subject.queue,
      open(context) {
        const charts = historyCharts(context, { queue: name });
        return () => [
          charts(),
          show(subject.definition, ({ queue }) => queue?.status && statisticsCard(queue.status, page.member)),
        ];
      },
    },
    {
      id: "handles",
      title: "Open by",
      applies: () => subject.type === "local" && subject.queue,
      open: (context) => inCard(handleList(context, name)),
    },
    {
      id: "attributes",
      title: "Attributes",
      applies: () => subject.queue,
      open: () => () => show(subject.definition, ({ queue }) => queue && attributesCard("queues", queue)),
    },
    { id: "events", title: "Events", applies: seesAll, open: (context) => recentEvents(context, { object: name }) },
  ];
}

/**
 * The reader role alone shows no message, so a reader begins with another tab.
 * @param {Tab[]} offered
 */
const firstTab = (offered) => offered.find(({ id }) => !(id === "messages" && isReader())) ?? offered[0];

/**
 * @param {PageContext} page
 * @param {Subject} subject
 * @returns {() => Child}
 */
export function queueTabs(page, subject) {
  const all = allTabs(page, subject);
  /** @type {Map<Tab, {view: () => Child, leave: AbortController}>} */
  const opened = new Map();
  // The key of a put that has had no answer stays in the address, which is all that a failover keeps.
  const addressOf = (/** @type {string} */ tab) =>
    pageURL(["queues", subject.name], { tab, unanswered: parameter("unanswered") });
  return () => {
    const offered = all.filter((tab) => tab.applies());
    const tab = offered.find(({ id }) => id === parameter("tab")) ?? firstTab(offered);
    for (const [other, { leave }] of opened) {
      if (other === tab || other.isKept) continue;
      leave.abort();
      opened.delete(other);
    }
    if (!opened.has(tab)) {
      const leave = new AbortController();
      const context = new PageContext(page.member, page.names, AbortSignal.any([page.signal, leave.signal]));
      opened.set(tab, { leave, view: tab.open(context) });
    }
    return [
      tabs(offered.map(({ id, title }) => [title, addressOf(id), id === tab.id])),
      [...opened].map(([{ id }, { view }]) => h("div", { key: id, hidden: id !== tab.id }, stack(view()))),
    ];
  };
}
