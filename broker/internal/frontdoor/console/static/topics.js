import { poll } from "./actions.js";
import { call, pageURL } from "./api.js";
import { badge, card, formatNumber, h, link, note, render, table } from "./dom.js";

/** @import {Subscription, Topic, PageContext} from "./types.js" */

const maxShown = 200;

/** @param {PageContext} context */
export function topics({ main, signal }) {
  const search = h("input", {
    type: "search",
    class: "grow",
    placeholder: "Search by topic or name (press /)",
    "aria-label": "Search topics and subscriptions",
  });
  const lists = h("div", { class: "stack" });
  main.append(h("h1", {}, "Topics"), h("div", { class: "row" }, search), lists);
  /** @type {[{topics: Topic[]}, {subscriptions: Subscription[]}]} */
  let known = [{ topics: [] }, { subscriptions: [] }];

  function show() {
    const matches = (/** @type {string} */ text) => text.toLowerCase().includes(search.value.trim().toLowerCase());
    const tree = known[0].topics.filter((topic) => matches(topic.topic));
    const subscriptions = known[1].subscriptions.filter((sub) => matches(sub.topic) || matches(sub.name));
    const more = (/** @type {number} */ total) =>
      total > maxShown && note(`These are the first ${maxShown} of ${formatNumber(total)}: search for the others.`);
    render(
      lists,
      card(
        "Subscriptions",
        table(subscriptions.slice(0, maxShown), "There are none.", [
          ["Name", (sub) => (sub.qmgr ? sub.name : link(sub.name, pageURL("queues", sub.queue)))],
          ["Topic", (sub) => [h("code", {}, sub.topic), sub.selector && note(sub.selector)]],
          [
            "Kind",
            (sub) => [badge(sub.durable ? "durable" : "non-durable"), sub.qmgr && `to ${sub.queue}@${sub.qmgr}`],
            "wide",
          ],
          ["Waiting", (sub) => formatNumber(sub.depth), "number"],
          ["Consumers", (sub) => sub.consumers, "number wide"],
          ["Delivered", (sub) => formatNumber(sub.messages), "number wide"],
        ]),
        more(subscriptions.length),
      ),
      card(
        "Topic tree",
        table(tree.slice(0, maxShown), "There are none.", [
          ["Topic", (topic) => [h("code", {}, topic.topic), " ", topic.retained && badge("retained", "accent")]],
          ["Object", (topic) => topic.object, "wide"],
          ["Cluster", (topic) => topic.cluster, "wide"],
          ["Subscriptions", (topic) => topic.subscriptions, "number"],
        ]),
        more(tree.length),
      ),
    );
  }
  search.oninput = show;
  poll(3000, signal, async (signal) => {
    known = /** @type {typeof known} */ (
      await Promise.all([call("GET", "topics", { signal }), call("GET", "subscriptions", { signal })])
    );
    show();
  });
}
