import { parameter, withQuery } from "./address.js";
import { h } from "./dom.js";
import { note } from "./elements.js";

/** @import {Child} from "./dom.js" */

/**
 * On a phone each row becomes a block: its first cell, and below that the others with their titles.
 * @template R
 * @typedef {object} Column
 * @property {Child} title
 * @property {(row: R) => Child} cell
 * @property {string} [sort] The field to sort by. With a leading "-", the first click puts the largest first.
 * @property {"number" | "actions" | "text"} [kind] On a phone, text gets a line of its own.
 * @property {boolean} [minor] A phone can do without it.
 */

/**
 * @template R
 * @typedef {object} Table
 * @property {R[]} rows
 * @property {(row: R) => string} key
 * @property {(Column<R> | false)[]} columns
 * @property {Child} [ifEmpty]
 * @property {string} [sort] The order while the address has no parameter `sort`. A table that is not sorted has none.
 */

/**
 * @template R
 * @param {Table<R>} table
 */
export function table({ rows, key, columns: offered, ifEmpty, sort }) {
  if (rows.length === 0) return note(ifEmpty);
  const columns = offered.filter((column) => column !== false);
  const classes = columns.map(({ kind, minor }) => [kind, minor && "minor"].filter(Boolean).join(" ") || undefined);
  const order = sort && (parameter("sort") || sort);
  const cells = (/** @type {R} */ row) =>
    columns.map(({ title, cell }, i) =>
      h("td", { class: classes[i], "data-title": typeof title === "string" && title }, cell(row)),
    );
  return h(
    "div",
    { class: "scroll" },
    h(
      "table",
      { class: order && "sorted" },
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          columns.map((column, i) => header(column, classes[i], order)),
        ),
      ),
      h(
        "tbody",
        {},
        rows.map((row) => h("tr", { key: key(row) }, cells(row))),
      ),
    ),
  );
}

/**
 * @param {{title: Child, sort?: string}} column
 * @param {string | undefined} className
 * @param {string | undefined} order
 */
function header({ title, sort }, className, order) {
  if (!sort || !order) return h("th", { scope: "col", class: className }, title);
  const field = sort.replace(/^-/, "");
  const direction = order === field ? "ascending" : order === `-${field}` ? "descending" : undefined;
  const next = direction ? (direction === "ascending" ? `-${field}` : field) : sort;
  return h(
    "th",
    { scope: "col", class: className, "aria-sort": direction },
    h("a", { href: withQuery({ sort: next, cursor: "" }), "aria-label": `Sort by ${title}` }, title),
  );
}
