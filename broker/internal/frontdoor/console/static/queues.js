import { button, poll } from "./actions.js";
import { call, pageURL } from "./api.js";
import { Series, sparkline } from "./charts.js";
import { card, formatAge, formatNumber, h, link, plural, render, table } from "./dom.js";

/** @import {Queue, PageContext} from "./types.js" */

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
    return [
      { series: this.puts, tone: "accent", label: "In" },
      { series: this.gets, tone: "good", label: "Out" },
    ];
  }
}

/** @param {Queue} queue */
function depthOf({ status, attributes }) {
  const maxDepth = Number(attributes.max_depth);
  return (
    status && [
      formatNumber(status.depth),
      h("meter", {
        class: "wide",
        max: maxDepth,
        high: 0.8 * maxDepth,
        low: 0.5 * maxDepth,
        optimum: 0,
        value: status.depth,
        title: `of at most ${formatNumber(maxDepth)}`,
      }),
    ]
  );
}

/** @param {PageContext} context */
export function queues({ main, query, signal }) {
  const search = h("input", {
    type: "search",
    class: "grow",
    placeholder: "Search by name (press /)",
    "aria-label": "Search queues",
    value: query.get("search") ?? "",
  });
  const order = h(
    "select",
    {},
    h("option", { value: "depth" }, "deepest first"),
    h("option", { value: "name" }, "by name"),
  );
  const system = h("input", { type: "checkbox" });
  const list = h("div", { class: "stack" });
  const total = h("span", { class: "dim", role: "status" });
  main.append(
    h("div", { class: "row" }, h("h1", {}, "Queues"), total),
    card(
      "",
      h("div", { class: "row" }, search, h("label", {}, "Order", order), h("label", {}, system, "Empty system queues")),
      list,
    ),
  );

  let limit = pageSize;
  let histories = /** @type {Map<string, History>} */ (new Map());
  const refresh = poll(2000, signal, async (signal) => {
    const wanted = search.value.trim();
    /** @type {{queues: Queue[], total: number}} */
    const found = await call("GET", "queues", {
      query: { search: wanted, order: order.value, system: system.checked || /^system/i.test(wanted), max: limit },
      signal,
    });
    const rows = found.queues.map((queue) => ({ ...queue, history: histories.get(queue.name) ?? new History() }));
    rows.forEach((row) => row.history.add(row));
    histories = new Map(rows.map((row) => [row.name, row.history]));
    render(
      total,
      found.total > rows.length
        ? `${formatNumber(rows.length)} of ${formatNumber(found.total)}`
        : plural(found.total, "queue"),
    );
    render(
      list,
      table(
        rows,
        wanted ? "No queue's name has that in it." : "There are no queues yet. Define one on the MQSC page.",
        [
          ["Name", (row) => link(row.name, pageURL("queues", row.name))],
          ["Type", (row) => (row.attributes.usage === "XMITQ" ? "transmission" : row.type), "wide"],
          ["Depth", depthOf, "number"],
          ["Oldest", (row) => (row.status?.depth ? formatAge(row.status.oldest_age_seconds) : ""), "number"],
          ["Consumers", (row) => row.status?.consumers, "number wide"],
          ["In/s", (row) => row.status && formatNumber(row.history.puts.latest), "number wide"],
          ["Out/s", (row) => row.status && formatNumber(row.history.gets.latest), "number wide"],
          ["Last minute", (row) => row.status && sparkline(row.history.rates), "number wide"],
        ],
      ),
      found.total > rows.length &&
        h(
          "div",
          {},
          button("Show more", () => {
            limit += pageSize;
            return refresh();
          }),
        ),
    );
  });
  search.oninput =
    order.onchange =
    system.onchange =
      () => {
        limit = pageSize;
        history.replaceState(null, "", pageURL("queues", "", search.value ? { search: search.value } : {}));
        refresh();
      };
}
