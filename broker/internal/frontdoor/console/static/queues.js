import { button, every } from "./actions.js";
import { address, call } from "./api.js";
import { Series, sparkline } from "./charts.js";
import { age, card, count, counted, h, link, refill, table } from "./dom.js";

/** @import {Queue, Visit} from "./types.js" */

const pageSize = 100;

/** One queue's depth and rates, for as long as a page has watched it. */
export class History {
  depth = new Series();
  puts = new Series();
  gets = new Series();

  /** @param {Queue} queue */
  add({ status }) {
    if (!status) return;
    this.depth.add(status.depth);
    this.puts.addRate(status.puts);
    this.gets.addRate(status.gets);
  }

  get rates() {
    return [{ series: this.puts, tone: "accent", label: "In" }, { series: this.gets, tone: "good", label: "Out" }];
  }
}

/** @param {Queue} queue */
function depthOf({ status, attributes }) {
  const most = Number(attributes.max_depth);
  return status && [count(status.depth), h("meter", { class: "wide", max: most, high: 0.8 * most, low: 0.5 * most, optimum: 0, value: status.depth, title: `of at most ${count(most)}` })];
}

/** @param {Visit} visit */
export function queues({ main, query, signal }) {
  const search = h("input", { type: "search", class: "grow", placeholder: "Search by name (press /)", "aria-label": "Search queues", value: query.get("search") ?? "" });
  const order = h("select", {}, h("option", { value: "depth" }, "deepest first"), h("option", { value: "name" }, "by name"));
  const system = h("input", { type: "checkbox" });
  const list = h("div", { class: "stack" }), total = h("span", { class: "dim", role: "status" });
  main.append(h("div", { class: "row" }, h("h1", {}, "Queues"), total),
    card("", h("div", { class: "row" }, search, h("label", {}, "Order", order), h("label", {}, system, "Empty system queues")), list));

  let limit = pageSize, histories = /** @type {Map<string, History>} */ (new Map());
  const refresh = every(2000, signal, async signal => {
    const wanted = search.value.trim();
    /** @type {{queues: Queue[], total: number}} */
    const found = await call("GET", "queues", { query: { search: wanted, order: order.value, system: system.checked || /^system/i.test(wanted), max: limit }, signal });
    const rows = found.queues.map(queue => ({ ...queue, history: histories.get(queue.name) ?? new History() }));
    rows.forEach(row => row.history.add(row));
    histories = new Map(rows.map(row => [row.name, row.history]));
    refill(total, found.total > rows.length ? `${count(rows.length)} of ${count(found.total)}` : counted(found.total, "queue"));
    refill(list, table(rows, wanted ? "No queue's name has that in it." : "There are no queues yet. Define one on the MQSC page.", [
      ["Name", row => link(row.name, address("queues", row.name))],
      ["Type", row => row.attributes.usage === "XMITQ" ? "transmission" : row.type, "wide"],
      ["Depth", depthOf, "number"],
      ["Oldest", row => row.status?.depth ? age(row.status.oldest_age_seconds) : "", "number"],
      ["Consumers", row => row.status?.consumers, "number wide"],
      ["In/s", row => row.status && count(row.history.puts.latest), "number wide"],
      ["Out/s", row => row.status && count(row.history.gets.latest), "number wide"],
      ["Last minute", row => row.status && sparkline(row.history.rates), "number wide"],
    ]), found.total > rows.length && h("div", {}, button("Show more", () => {
      limit += pageSize;
      return refresh();
    })));
  });
  search.oninput = order.onchange = system.onchange = () => {
    limit = pageSize;
    history.replaceState(null, "", address("queues", "", search.value ? { search: search.value } : {}));
    refresh();
  };
}
