// Small charts for the rows of a list, all from one request.

import { h } from "../../ui/dom.js";
import { formatNumber } from "../../ui/format.js";
import { curves } from "./chart.js";
import { watchHistory } from "./feed.js";
import { plotOf, valueOf } from "./plot.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {History, Sample} from "./feed.js" */

const minutes = 5;
const maxNames = 200;

/** @type {WeakMap<Sample[], Child>} */
const drawn = new WeakMap();

/**
 * Returns the view of one row's sparkline, which has a queue's depth. It is blank without a current history.
 * @param {PageContext} context
 * @param {() => string[]} names Those on the screen.
 * @returns {(name: string) => Child}
 */
export function sparklines(context, names) {
  const wanted = () => names().slice(0, maxNames);
  /** @type {string[]} */
  let asked = [];
  const live = watchHistory(context, minutes, () => {
    asked = wanted().sort(); // Rows that only change places keep the cursor.
    return asked.length > 0 ? { queues: asked.join(",") } : undefined;
  });
  return (name) => {
    const history = live.current;
    const samples = history?.samples.get(name);
    if (!asked.includes(name) && wanted().includes(name)) live.refresh(); // A new row need not wait for the next read.
    if (!history || !samples?.length) return undefined;
    if (!drawn.has(samples)) drawn.set(samples, sparkline(samples, history));
    return drawn.get(samples);
  };
}

/**
 * @param {Sample[]} samples
 * @param {History} history
 */
function sparkline(samples, history) {
  const plot = plotOf(samples, history, minutes);
  const value = (/** @type {Sample} */ point) => valueOf(point, "depth");
  const values = plot.points.map(value);
  const [least, greatest] = [Math.min(...values), Math.max(...values)];
  const text = `Depth in the last ${minutes} minutes: from ${formatNumber(least)} to ${formatNumber(greatest)}`;
  return h(
    "svg",
    { class: greatest > 0 ? "spark" : "spark idle", role: "img", "aria-label": text },
    curves(plot, [(point) => value(point) / (greatest || 1)]),
  );
}
