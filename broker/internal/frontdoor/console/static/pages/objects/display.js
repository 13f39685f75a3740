// An object's attributes, for reading.

import { go, parameter, withQuery } from "../../ui/address.js";
import { checkbox } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { badge, card, nameText, note, row, spacer } from "../../ui/elements.js";
import { show } from "../../ui/live.js";
import { attributesOf, grouped, inWords, tableOf, unusual, valuesOf } from "./attributes.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {Attribute, Values} from "./attributes.js" */
/** @import {Defined, Kind} from "./kinds.js" */

/** @param {Attribute} attribute */
export const labelWithKeyword = ({ label, keyword }) => [label, " ", h("code", { class: "keyword" }, keyword)];

/**
 * Writes values on one line, as MQSC would.
 * @param {Attribute[]} attributes
 * @param {Values} values
 */
export const settingsText = (attributes, values) =>
  attributes.map((a) => `${a.keyword}(${values[a.name] ? inWords(a, values[a.name]) : " "})`).join(" ");

/**
 * @param {Attribute[]} attributes
 * @param {Values} values
 * @param {Attribute[]} marked
 */
const valueList = (attributes, values, marked) =>
  h(
    "dl",
    { class: "attribute-values" },
    attributes.map((a) =>
      h(
        "div",
        { key: a.name, title: a.description },
        h("dt", {}, labelWithKeyword(a)),
        h(
          "dd",
          { class: marked.includes(a) ? "set" : values[a.name] === "" && "dim" },
          nameText(inWords(a, values[a.name])),
          marked.includes(a) && a.support !== "honoured" && [" ", badge("no effect")],
        ),
      ),
    ),
  );

/**
 * @param {Attribute[]} attributes
 * @param {Values} values
 * @param {boolean} showsAll
 */
function valueLists(attributes, values, showsAll) {
  const set = unusual(attributes, values);
  const rest = grouped(attributes.filter((a) => !set.includes(a)));
  return [
    set.length > 0 ? valueList(set, values, set) : note("Every attribute has its default."),
    showsAll &&
      rest.map(([heading, group]) => [
        h("h3", { class: "attribute-group" }, heading || "General"),
        valueList(group, values, []),
      ]),
  ];
}

/**
 * Shows the attributes that differ from the built-in defaults and, on demand, the others.
 * @param {Kind} kind
 * @param {Defined} object
 * @param {{alwaysAll?: boolean, lead?: Child}} options
 */
export function displayCard(kind, object, { alwaysAll = false, lead }) {
  const values = valuesOf(object);
  const showsAll = alwaysAll || parameter("attributes") === "all";
  const choice = checkbox("Show defaults too", {
    checked: showsAll,
    oninput: (event) => go(withQuery({ attributes: event.currentTarget.checked && "all" }), { replace: true }),
  });
  return card(
    "",
    row(h("h2", {}, "Attributes"), spacer, !alwaysAll && choice),
    lead,
    show(tableOf(kind), (table) => {
      const attributes = attributesOf(table, kind, kind.typeOf(object)).filter((a) => a.name in values);
      return valueLists(attributes, values, showsAll);
    }),
  );
}
