// A list that the server searches, sorts and pages. The parameters search, sort and cursor keep those in the address.

import { go, parameter, withQuery } from "./address.js";
import { input } from "./controls.js";
import { h } from "./dom.js";
import { linkButton, row, spacer } from "./elements.js";
import { formatNumber, plural } from "./format.js";
import { show } from "./live.js";
import { table } from "./table.js";

/** @import {Options} from "../api/client.js" */
/** @import {PageContext} from "./page.js" */
/** @import {Table} from "./table.js" */

const pageSize = 100;

/**
 * @typedef {object} ListSource
 * @property {string} path
 * @property {string} field The field of the answer that has the rows.
 * @property {string} noun What one row is.
 * @property {string} [sort] The order at first.
 * @property {() => Options["query"]} [query] More options for the request, which may replace the usual ones.
 * @property {string[]} [parameters] The parameters that `query` reads.
 */

/** @template R */
export class PagedList {
  #source;
  /**
   * For each cursor, that of the page before. A cursor leads only forwards.
   * @type {Map<string, string>}
   */
  #previous = new Map();

  /**
   * @param {PageContext} context
   * @param {ListSource} source
   */
  constructor(context, source) {
    this.#source = source;
    this.live = context.watch((signal) => this.#read(context, signal), {
      parameters: ["search", "sort", "cursor", ...(source.parameters ?? [])],
    });
  }

  /**
   * @param {PageContext} context
   * @param {AbortSignal} signal
   */
  async #read(context, signal) {
    const { path, field, sort = "name", query } = this.#source;
    const cursor = parameter("cursor");
    /** @type {{total: number, cursor?: string} & Record<string, R[]>} */
    const answer = await context.call("GET", path, {
      query: {
        search: parameter("search").trim(),
        sort: parameter("sort") || sort,
        cursor,
        max: pageSize,
        ...query?.(),
      },
      signal,
    });
    if (answer.cursor) this.#previous.set(answer.cursor, cursor);
    return { rows: answer[field], total: answer.total, next: answer.cursor, answer };
  }

  /** @param {Pick<Table<R>, "key" | "columns" | "ifEmpty">} look */
  view(look) {
    const { noun, sort = "name" } = this.#source;
    const cursor = parameter("cursor");
    const previous = this.#previous.get(cursor);
    const ifEmpty = cursor
      ? "There are no more."
      : parameter("search")
        ? `No ${noun} matches the search.`
        : look.ifEmpty;
    return show(this.live, ({ rows, total, next }) => [
      row(
        h(
          "span",
          { class: "dim", role: "status" },
          rows.length < total && `${formatNumber(rows.length)} of `,
          plural(total, noun),
        ),
        spacer,
        cursor && linkButton(previous === undefined ? "First page" : "Previous page", withQuery({ cursor: previous })),
        next && linkButton("Next page", withQuery({ cursor: next })),
      ),
      table({ ...look, rows, sort, ifEmpty }),
    ]);
  }
}

/**
 * Returns a handler that keeps a control's value in the address, and goes back to the first page.
 * @param {string} name
 * @returns {(event: {currentTarget: HTMLInputElement}) => void}
 */
export const filterBy =
  (name) =>
  ({ currentTarget: control }) => {
    const value = control.type === "checkbox" ? control.checked && "yes" : control.value;
    go(withQuery({ [name]: value, cursor: "" }), { replace: true });
  };

/**
 * @param {string} label
 * @param {string} [placeholder]
 */
export const searchBox = (label, placeholder = "A part of the name, or a pattern such as APP.*.IN") =>
  input({
    type: "search",
    class: "grow",
    "aria-label": label,
    "aria-keyshortcuts": "/",
    placeholder,
    value: parameter("search"),
    oninput: filterBy("search"),
  });
