// The search among a queue's messages. The parameters find and for keep it in the address.

import { form, submit } from "../../ui/actions.js";
import { go, parameter, withQuery } from "../../ui/address.js";
import { input, select, textOf } from "../../ui/controls.js";
import { redraw } from "../../ui/dom.js";
import { linkButton, row } from "../../ui/elements.js";
import { hexID, paddedID } from "./ids.js";

/** @typedef {Record<string, string | undefined>} Criteria */

/**
 * @typedef {object} Kind
 * @property {string} title
 * @property {string} example
 * @property {(text: string, id?: string) => Criteria[]} criteria A text may have several meanings, which are tried in turn.
 */

/** @type {Record<string, Kind>} */
const kinds = {
  id: {
    title: "Message id",
    example: "48 hexadecimal digits, or a JMS id such as ID:…",
    criteria: (text, id) => (id ? [{ message_id: id }] : textIDCriteria(text)),
  },
  correlation: {
    title: "Correlation id",
    example: "Text, or 48 hexadecimal digits",
    criteria: (text, id) => [...(id ? [{ correlation_id: id }] : []), { correlation_text: text }],
  },
  group: {
    title: "Group id",
    example: "Text, or 48 hexadecimal digits",
    criteria: (text) => [{ group_id: paddedID(text, "group id") }],
  },
  selector: {
    title: "Selector",
    example: "region = 'north' AND JMSPriority > 4",
    criteria: (selector) => [{ selector }],
  },
};

/**
 * @param {string} text
 * @returns {Criteria[]}
 */
function textIDCriteria(text) {
  if (new TextEncoder().encode(text).length <= 24 && !text.startsWith("ID:")) {
    return [{ message_id: paddedID(text, "message id") }];
  }
  const forms = [text, `ID:AMQP_NO_PREFIX:${text}`, `ID:AMQP_UUID:${text.toLowerCase()}`];
  return [{ selector: `JMSMessageID IN (${forms.map((form) => `'${form.replaceAll("'", "''")}'`).join(", ")})` }];
}

const chosenKind = () => (Object.hasOwn(kinds, parameter("find")) ? parameter("find") : "id");

export const isSearching = () => parameter("for") !== "";

/**
 * Returns the options of each browse to try.
 * @returns {Criteria[]}
 */
export function searchCriteria() {
  if (!isSearching()) return [{}];
  const text = parameter("for");
  const id = hexID(text);
  // A browse would take it for any id.
  if (id && /^0+$/.test(id))
    throw new Error("An id of zeros means that a message has none, so it cannot be searched for.");
  return kinds[chosenKind()].criteria(text, id);
}

/** @param {() => Promise<void>} readAgain It repeats a search that has not changed. */
export function findForm(readAgain) {
  /** @type {HTMLSelectElement | undefined} */
  let list;
  const find = (/** @type {FormData} */ data) => {
    const text = textOf(data, "for");
    const address = withQuery({ find: text && textOf(data, "find"), for: text, after: "" });
    return address === location.hash ? readAgain() : go(address);
  };
  return () =>
    form(
      find,
      row(
        select(
          Object.entries(kinds).map(([name, { title }]) => [name, title]),
          {
            name: "find",
            "aria-label": "Find by",
            value: chosenKind(),
            ref: (element) => (list = /** @type {HTMLSelectElement} */ (element)),
            onchange: redraw,
          },
        ),
        input({
          name: "for",
          class: "grow",
          "aria-label": "What to find",
          placeholder: kinds[list?.value ?? chosenKind()].example,
          value: parameter("for"),
        }),
        submit("Find", { class: undefined }),
        isSearching() && linkButton("Show all", withQuery({ find: "", for: "", after: "" })),
      ),
    );
}
