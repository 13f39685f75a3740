import { every } from "./actions.js";
import { address, call } from "./api.js";
import { badge, card, count, h, link, note, refill, table } from "./dom.js";

/** @import {Subscription, Topic, Visit} from "./types.js" */

const mostShown = 200;

/** @param {Visit} visit */
export function topics({ main, signal }) {
  const search = h("input", { type: "search", class: "grow", placeholder: "Search by topic or name (press /)", "aria-label": "Search topics and subscriptions" });
  const lists = h("div", { class: "stack" });
  main.append(h("h1", {}, "Topics"), h("div", { class: "row" }, search), lists);
  /** @type {[{topics: Topic[]}, {subscriptions: Subscription[]}]} */
  let known = [{ topics: [] }, { subscriptions: [] }];

  function show() {
    const fits = (/** @type {string} */ text) => text.toLowerCase().includes(search.value.trim().toLowerCase());
    const tree = known[0].topics.filter(topic => fits(topic.topic)), subscriptions = known[1].subscriptions.filter(sub => fits(sub.topic) || fits(sub.name));
    const more = (/** @type {number} */ total) => total > mostShown && note(`These are the first ${mostShown} of ${count(total)}: search for the others.`);
    refill(lists,
      card("Subscriptions", table(subscriptions.slice(0, mostShown), "There are none.", [
        ["Name", sub => sub.qmgr ? sub.name : link(sub.name, address("queues", sub.queue))],
        ["Topic", sub => [h("code", {}, sub.topic), sub.selector && note(sub.selector)]],
        ["Kind", sub => [badge(sub.durable ? "durable" : "non-durable"), sub.qmgr && `to ${sub.queue}@${sub.qmgr}`], "wide"],
        ["Waiting", sub => count(sub.depth), "number"], ["Consumers", sub => sub.consumers, "number wide"], ["Delivered", sub => count(sub.messages), "number wide"],
      ]), more(subscriptions.length)),
      card("Topic tree", table(tree.slice(0, mostShown), "There are none.", [
        ["Topic", topic => [h("code", {}, topic.topic), " ", topic.retained && badge("retained", "accent")]],
        ["Object", topic => topic.object, "wide"], ["Cluster", topic => topic.cluster, "wide"], ["Subscriptions", topic => topic.subscriptions, "number"],
      ]), more(tree.length)));
  }
  search.oninput = show;
  every(3000, signal, async signal => {
    known = /** @type {typeof known} */ (await Promise.all([call("GET", "topics", { signal }), call("GET", "subscriptions", { signal })]));
    show();
  });
}
