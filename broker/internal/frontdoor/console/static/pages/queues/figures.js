// Figures and states, as the list, a queue's page and its instances all show them.

import { h } from "../../ui/dom.js";
import { badge } from "../../ui/elements.js";
import { formatAge, formatNumber } from "../../ui/format.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {Column} from "../../ui/table.js" */

/**
 * A queue, the sum of a cluster queue's instances, or one instance.
 * @typedef {{status?: Figures, max_depth?: number, incomplete?: boolean, missed?: boolean}} Counted
 */
/** @typedef {Omit<Schemas["QueueFigures"], "put_rate" | "get_rate"> & {put_rate?: number, get_rate?: number}} Figures */

/**
 * Gives a queue's definition the shape of a total.
 * @param {Schemas["Queue"]} queue
 * @returns {Omit<Schemas["QueueTotal"], "status"> & Counted}
 */
export function asTotal({ name, type, attributes, status }) {
  const maxDepth = Number(attributes.max_depth);
  const figures = status && { ...status, full: Number(status.depth >= maxDepth) };
  return { name, type, attributes, hosts: 0, status: figures, max_depth: status && maxDepth };
}

/**
 * Writes a figure that may lack some members' part as a lower bound.
 * @param {Counted} counted
 * @param {(status: Figures) => string} text
 */
export function figure({ status, incomplete, missed }, text) {
  if (!status) return incomplete || missed ? "?" : "";
  const shown = text(status);
  return incomplete && shown ? `≥ ${shown}` : shown;
}

/** @param {Figures} status */
export const oldestText = (status) => (status.depth > 0 ? formatAge(status.oldest_age_seconds) : "");

/** @param {number | undefined} rate */
export const rateText = (rate) => (rate === undefined ? "–" : formatNumber(rate));

/** @param {Counted} counted */
export const depthText = (counted) => figure(counted, ({ depth }) => formatNumber(depth));

/** @param {Counted} counted */
export const depthMeter = ({ status, max_depth: max }) =>
  status &&
  Boolean(max) &&
  h("meter", {
    max,
    low: 0.5 * Number(max),
    high: 0.8 * Number(max),
    optimum: 0,
    value: status.depth,
    "aria-label": "Depth against MAXDEPTH",
  });

/**
 * @param {string} title
 * @param {string} field
 * @param {(status: Figures) => string} text
 * @returns {Column<Counted>}
 */
const figureColumn = (title, field, text) => ({
  title,
  sort: `-status.${field}`,
  kind: "number",
  cell: (row) => quietIfZero(figure(row, text)),
});

/** @param {string} text */
const quietIfZero = (text) => (text === "0" ? h("span", { class: "dim" }, text) : text);

/** @type {Column<Counted>[]} */
export const figureColumns = [
  {
    title: "Depth",
    sort: "-status.depth",
    kind: "number",
    cell: (row) => [row.status?.depth ? h("b", {}, depthText(row)) : quietIfZero(depthText(row)), depthMeter(row)],
  },
  {
    title: "MAXDEPTH",
    sort: "-max_depth",
    kind: "number",
    minor: true,
    cell: ({ max_depth: max }) => max && h("span", { class: "dim" }, formatNumber(max)),
  },
  figureColumn("Oldest", "oldest_age_seconds", oldestText),
  figureColumn("Consumers", "consumers", ({ consumers }) => formatNumber(consumers)),
  { ...figureColumn("Producers", "producers", ({ producers }) => formatNumber(producers)), minor: true },
  { ...figureColumn("In/s", "put_rate", (status) => rateText(status.put_rate)), minor: true },
  { ...figureColumn("Out/s", "get_rate", (status) => rateText(status.get_rate)), minor: true },
];

/**
 * @param {{put?: unknown, get?: unknown, full?: unknown}} states
 * @returns {Child}
 */
export const stateBadges = ({ put, get, full }) => [
  Boolean(full) && badge("full", "bad"),
  put === false && badge("puts inhibited", "warn"),
  get === false && badge("gets inhibited", "warn"),
];
