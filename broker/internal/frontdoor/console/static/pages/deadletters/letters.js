// A page of dead letters, with the selection.

import { messageOf } from "../../api/errors.js";
import { isAdmin } from "../../api/session.js";
import { pageURL, parameter, withQuery } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { card, linkButton, note, problem, spacer } from "../../ui/elements.js";
import { formatNumber, formatTime, plural } from "../../ui/format.js";
import { table } from "../../ui/table.js";
import { bodyPreview } from "../messages/content.js";
import { actionButtons } from "./actions.js";
import { isForbidden } from "./reading.js";
import { causeOf, destinationLink, destinationText, detail, reasonTitle } from "./reasons.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Target} from "./actions.js" */
/** @import {Reading} from "./reading.js" */
/** @typedef {Schemas["Message"]} Letter */

/** @param {Letter} letter */
const idOf = (letter) => letter.stored_id ?? "";

/** @param {Letter} letter */
function timeOf({ dead_letter: header, put_time }) {
  const time = header?.put_time ?? put_time;
  return time ? formatTime(time) : "an unknown time";
}

/** @param {Letter} letter */
const describe = (letter) =>
  `the message ${letter.dead_letter ? `for ${destinationText(letter.dead_letter)}` : "with no header"} from ${timeOf(letter)}`;

export class LetterList {
  #context;
  #previous;
  /**
   * Stored ids. Only those that are on the screen count.
   * @type {Set<string>}
   */
  #selected = new Set();

  /**
   * @param {PageContext} context
   * @param {Map<string, string>} previous For each cursor, that of the page before.
   */
  constructor(context, previous) {
    this.#context = context;
    this.#previous = previous;
  }

  /** @param {Reading} reading */
  view(reading) {
    const { counts, letters } = reading;
    if (letters.refusal) {
      const why = isForbidden(letters.refusal)
        ? note(`You may not browse ${counts.queue}, so its messages are not shown.`)
        : problem(messageOf(letters.refusal));
      return card("Messages", why);
    }
    return card(
      undefined,
      this.#toolbar(reading),
      counts.held > 0 && note(`The list leaves out ${plural(counts.held, "message")} that a consumer is holding.`),
      h("div", { class: "dead-table dead-letters" }, this.#table(reading)),
    );
  }

  /** @param {Reading} reading */
  #toolbar({ counts, letters: { rows, next }, isByID }) {
    const chosen = rows.filter((letter) => this.#selected.has(idOf(letter)));
    const cursor = parameter("cursor");
    const previous = this.#previous.get(cursor);
    const isPart = !isByID && rows.length < counts.selected;
    const target = this.#target(counts.queue, chosen, `the ${formatNumber(chosen.length)} that you have selected`);
    return h(
      "div",
      { class: "row dead-toolbar" },
      h("h2", {}, "Messages"),
      h(
        "span",
        { class: "dim", role: "status" },
        chosen.length > 0
          ? `${chosen.length} selected`
          : isPart && `${rows.length} of ${formatNumber(counts.selected)}`,
      ),
      chosen.length > 0 && actionButtons(this.#context, target, " selected"),
      spacer,
      cursor && linkButton(previous === undefined ? "First page" : "Previous page", withQuery({ cursor: previous })),
      next && (isPart || isByID) && linkButton("Next page", withQuery({ cursor: next })),
    );
  }

  /**
   * @param {string} queue
   * @param {Letter[]} letters
   * @param {string} description
   * @returns {Target}
   */
  #target(queue, letters, description) {
    return {
      count: letters.length,
      description,
      query: { queue, stored_id: letters.map(idOf).join(",") },
      hasHeader: letters.some((letter) => letter.dead_letter),
      afterwards: () => this.#select(letters, false),
    };
  }

  /**
   * @param {Letter[]} letters
   * @param {boolean} wanted
   */
  #select(letters, wanted) {
    for (const id of letters.map(idOf)) {
      if (wanted) this.#selected.add(id);
      else this.#selected.delete(id);
    }
  }

  /**
   * @param {string} label
   * @param {Letter[]} letters
   */
  #checkbox(label, letters) {
    return h("input", {
      type: "checkbox",
      "aria-label": label,
      checked: letters.every((letter) => this.#selected.has(idOf(letter))),
      oninput: (event) => this.#select(letters, event.currentTarget.checked),
    });
  }

  /** @param {Reading} reading */
  #table({ counts: { queue }, letters: { rows }, isByID }) {
    const ifNone = isByID ? `No message on ${queue} has that id, and fits the filters.` : "There are none to list.";
    return table({
      rows,
      key: idOf,
      ifEmpty: parameter("cursor") ? "There are no more." : ifNone,
      columns: [
        isAdmin() && {
          title: this.#checkbox("Select all on this page", rows),
          cell: (letter) => this.#checkbox(`Select ${describe(letter)}`, [letter]),
        },
        {
          title: "Given up",
          cell: (letter) => [
            h(
              "a",
              {
                class: "dead-time",
                href: pageURL(["messages", queue, idOf(letter)]),
                "aria-label": `Read ${describe(letter)}`,
              },
              timeOf(letter),
            ),
            detail(letter.dead_letter?.put_appl_name && `by ${letter.dead_letter.put_appl_name}`),
          ],
        },
        { title: "Reason", kind: "text", cell: ({ dead_letter }) => [reasonTitle(dead_letter), causeOf(dead_letter)] },
        { title: "Destination", cell: ({ dead_letter }) => destinationLink(dead_letter, this.#context.member) },
        { title: "Content", kind: "text", cell: bodyPreview },
        isAdmin() && {
          title: "Actions",
          kind: "actions",
          minor: true,
          cell: (letter) => actionButtons(this.#context, this.#target(queue, [letter], describe(letter))),
        },
      ],
    });
  }
}
