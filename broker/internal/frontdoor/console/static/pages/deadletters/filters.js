// The filters, which the address holds under the names that the API gives them.

import { go, pageURL, parameter, withQuery } from "../../ui/address.js";
import { field, input, select } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { linkButton } from "../../ui/elements.js";
import { formatNumber } from "../../ui/format.js";
import { filterBy } from "../../ui/list.js";
import { reasonTitle } from "./reasons.js";

/** @import {Schemas} from "../../api/types.js" */
/** @typedef {Schemas["DeadLetterGroup"]} Group */
/** @typedef {Record<string, string>} Criteria */

const headerFilters = ["reason", "destination", "destination_qmgr", "no_header"];
const idFilters = ["message_id", "stored_id"];
export const filters = [...headerFilters, ...idFilters];

const namePattern = /^[\w./%*?]{0,48} *$/;
const exactName = /^[\w./%]{0,48}$/;

/** @param {string[]} names */
const given = (names) => Object.fromEntries(names.map((name) => [name, parameter(name)]).filter(([, value]) => value));

/**
 * Returns the filters by which the server can count, and those by which it can only list.
 * @returns {{byHeader: Criteria, byID: Criteria}}
 */
export function currentCriteria() {
  if (!["destination", "destination_qmgr"].every((name) => namePattern.test(parameter(name)))) {
    throw new Error("A destination has up to 48 letters, digits and . / _ %, with the wildcards * and ?.");
  }
  if (!/^([\da-f]{48})?$/i.test(parameter("message_id"))) throw new Error("A message id has 48 hexadecimal digits.");
  return { byHeader: given(headerFilters), byID: given(idFilters) };
}

/**
 * Returns the criteria that come closest to a group. A blank matches a blank name, and ? what no name may contain.
 * @param {Group} group
 * @returns {Criteria}
 */
export function criteriaOf({ no_header, reason, queue = "", qmgr = "" }) {
  if (no_header) return { no_header: "true" };
  const pattern = (/** @type {string} */ name) =>
    name.replace(/[^\w./%]/gu, "?").replace(/^(.{47}).{2,}/, "$1*") || " ";
  return { reason: String(reason || ""), destination: pattern(queue), destination_qmgr: pattern(qmgr) };
}

/**
 * Whether its criteria select nothing but the group. An application can write a header for which they select more.
 * @param {Group} group
 */
export const hasExactCriteria = ({ no_header, reason, queue = "", qmgr = "" }) =>
  no_header || (reason !== 0 && exactName.test(queue) && exactName.test(qmgr));

/** @param {Criteria} criteria */
export const filteredURL = (criteria) => pageURL(["dead-letters"], { queue: parameter("queue"), ...criteria });

/** @param {Group[]} reasons */
function reasonChoice(reasons) {
  const chosen = parameter("no_header") ? "none" : parameter("reason");
  /** @type {[value: string, text: string][]} */
  const options = reasons
    .filter((group) => group.no_header || group.reason !== 0)
    .map((group) => [
      group.no_header ? "none" : String(group.reason),
      `${reasonTitle(group.no_header ? undefined : group)} (${formatNumber(group.count)})`,
    ]);
  if (chosen && !options.some(([value]) => value === chosen)) {
    options.push([chosen, chosen === "none" ? reasonTitle(undefined) : `Reason ${chosen}`]);
  }
  return select([["", "Any reason"], ...options], {
    value: chosen,
    oninput({ currentTarget: { value } }) {
      const changes =
        value === "none"
          ? { no_header: "true", reason: "", destination: "", destination_qmgr: "" }
          : { no_header: "", reason: value };
      go(withQuery({ ...changes, cursor: "" }));
    },
  });
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string} placeholder
 */
const textFilter = (label, name, placeholder) =>
  field(label, input({ type: "search", placeholder, value: parameter(name), oninput: filterBy(name) }));

/** @param {Group[]} reasons */
export const filterBar = (reasons) =>
  h(
    "div",
    { class: "row dead-filters" },
    field("Reason", reasonChoice(reasons)),
    textFilter("Destination queue", "destination", "A name, or APP.*"),
    textFilter("Destination queue manager", "destination_qmgr", "Any"),
    textFilter("Message id", "message_id", "Any"),
    filters.some(parameter) && linkButton("Clear the filters", filteredURL({})),
  );
