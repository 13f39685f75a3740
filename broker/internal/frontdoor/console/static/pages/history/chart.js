// Draws one chart. Positions are percentages, so that it fits any width without being measured.

import { h } from "../../ui/dom.js";
import { formatNumber, formatTimeOfDay } from "../../ui/format.js";
import { across, gapsOf, pathsOf, roundTimes, roundValues, valueOf } from "./plot.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {Count, Level, Sample} from "./feed.js" */
/** @import {Plot} from "./plot.js" */
/** @import {Marker} from "./marker.js" */

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {{figure: Level | Count, label?: string}[]} lines The second is dashed.
 * @property {boolean} [isAge] The values are seconds.
 */

/** @typedef {{symbol: string, size: number}} Unit */

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/**
 * Returns the unit in which ages up to the greatest are easiest to read.
 * @param {number} greatest
 * @returns {Unit}
 */
function ageUnit(greatest) {
  if (greatest < 180) return { symbol: " s", size: 1 };
  if (greatest < 3 * 3600) return { symbol: " min", size: 60 };
  return greatest < 3 * 86_400 ? { symbol: " h", size: 3600 } : { symbol: " d", size: 86_400 };
}

/**
 * Works out all that does not depend on the marker, and returns the chart's view.
 * @param {Chart} chart
 * @param {Plot} plot It has at least one point.
 * @param {Sample} latest
 * @returns {(marker: Marker) => Child}
 */
export function prepareChart({ title, lines, isAge }, plot, latest) {
  const values = lines.map(({ figure }) => plot.points.map((point) => valueOf(point, figure)));
  const unitFor = (/** @type {number} */ value) => (isAge ? ageUnit(value) : { symbol: "", size: 1 });
  const format = (/** @type {number} */ value) => formatNumber(value / unitFor(value).size) + unitFor(value).symbol;
  const greatest = Math.max(...values.flat());
  const unit = unitFor(greatest);
  const marks = roundValues(greatest / unit.size);
  const shares = lines.map(
    ({ figure }) =>
      (/** @type {Sample} */ point) =>
        valueOf(point, figure) / unit.size / marks[marks.length - 1],
  );
  const drawing = [gaps(plot), valueAxis(marks, unit), timeAxis(plot), curves(plot, shares)];
  const ranges = lines.map(
    ({ label = "Values" }, i) =>
      `${label} from ${format(Math.min(...values[i]))} to ${format(Math.max(...values[i]))}.`,
  );
  const summary = `${title}, since ${formatTimeOfDay(plot.points[0].start)}. ${ranges.join(" ")}`;

  return (marker) => {
    const marked = marker.pointIn(plot);
    const shown = marked ?? latest;
    const readings = lines.map(({ figure, label }) => ({ label, text: format(valueOf(shown, figure)) }));
    const spoken = readings.map(({ label = title, text }) => `${label} ${text}`).join(", ");
    const slider = { "aria-label": summary, "aria-valuetext": `${formatTimeOfDay(shown.end)}: ${spoken}` };
    return h(
      "figure",
      { class: "chart", key: title },
      h("figcaption", {}, h("span", { class: "title" }, title), readings.map(legend)),
      h("div", { ...slider, ...marker.controls(plot) }, h("svg", {}, drawing, marked && mark(plot, marked, shares))),
    );
  };
}

/**
 * @param {{label?: string, text: string}} reading
 * @param {number} index
 */
const legend = ({ label, text }, index) =>
  h(
    "span",
    { class: "reading" },
    label && h("svg", { class: `line-${index}`, "aria-hidden": true }, h("path", { class: "curve", d: "M1,4H17" })),
    label && `${label} `,
    h("b", {}, text),
  );

/** @param {number} n */
const percent = (n) => `${n.toFixed(2)}%`;

/** @param {Plot} plot */
const gaps = (plot) =>
  gapsOf(plot).map(({ start, end }) => {
    const [left, right] = [across(plot, start), across(plot, end)];
    return h("rect", { class: "gap", x: percent(left), width: percent(right - left), height: "100%" });
  });

/**
 * @param {number[]} marks
 * @param {Unit} unit
 */
const valueAxis = (marks, unit) =>
  marks.map((value, i) => {
    const y = percent(100 - (100 * i) / (marks.length - 1));
    const text = value === 0 ? "0" : compact.format(value) + unit.symbol;
    return [h("line", { x2: "100%", y1: y, y2: y }), h("text", { class: "value", x: -6, y, dy: 4 }, text)];
  });

/** @param {Plot} plot */
const timeAxis = (plot) =>
  roundTimes(plot).map((time) => {
    const x = percent(across(plot, time));
    const text = formatTimeOfDay(time).slice(0, plot.tick < 60 ? 8 : 5);
    const fits = across(plot, time) < 94;
    return [h("line", { x1: x, x2: x, y2: "100%" }), fits && h("text", { class: "time", x, y: "100%", dy: 16 }, text)];
  });

/**
 * Draws lines that stretch to fill their parent. The first has its area shaded.
 * @param {Plot} plot
 * @param {((point: Sample) => number)[]} shares The height of each line at a point, from 0 to 1.
 */
export const curves = (plot, shares) =>
  h(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    shares.map((share, i) => {
      const { line, area } = pathsOf(plot, share);
      const paths = [i === 0 && h("path", { class: "area", d: area }), h("path", { class: "curve", d: line })];
      return h("g", { class: `line-${i}` }, paths);
    }),
  );

/**
 * @param {Plot} plot
 * @param {Sample} point
 * @param {((point: Sample) => number)[]} shares
 */
function mark(plot, point, shares) {
  const x = percent(across(plot, point.end));
  return [
    h("line", { class: "marker", x1: x, x2: x, y2: "100%" }),
    shares.map((share, i) => h("circle", { class: `line-${i}`, cx: x, cy: percent(100 - 100 * share(point)), r: 3.5 })),
  ];
}
