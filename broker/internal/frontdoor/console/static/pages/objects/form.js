// The form for any type of object: the common attributes, the others in groups, and a bar that stays on the screen.

import { button, form, submit } from "../../ui/actions.js";
import { parameter } from "../../ui/address.js";
import { input } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { card, note, problem, row, spacer } from "../../ui/elements.js";
import { filterBy } from "../../ui/list.js";
import { grouped, matches } from "./attributes.js";
import { settingsText } from "./display.js";
import { attributeRow, isBlamed, isEdited } from "./fields.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {Attribute} from "./attributes.js" */
/** @import {Sheet} from "./saving.js" */

/**
 * A closed group shows those of its values that are not the defaults. It opens for a search and for a refusal.
 * @param {Sheet} sheet
 * @param {string} heading
 * @param {Attribute[]} attributes
 * @param {boolean} isSearched
 */
function group(sheet, heading, attributes, isSearched) {
  const values = { ...sheet.start, ...sheet.draft.editsTo(attributes) };
  const set = attributes.filter((a) => values[a.name] !== sheet.defaults[a.name]);
  return h(
    "details",
    { key: heading, class: "attributes", open: isSearched || attributes.some((a) => isBlamed(sheet, a)) },
    h("summary", {}, h("b", {}, heading), " ", h("code", { class: "dim" }, settingsText(set, values))),
    attributes.map((a) => attributeRow(sheet, a)),
  );
}

/**
 * @param {Sheet} sheet
 * @param {Attribute[]} common
 * @param {Attribute[]} others
 */
function moreAttributes(sheet, common, others) {
  const search = parameter("find");
  const found = grouped(others.filter((a) => matches(a, search)));
  const above = search.trim() ? common.filter((a) => matches(a, search)) : [];
  const searchBox = input({
    type: "search",
    form: "none", // So that Enter does not save.
    "aria-label": "Find an attribute",
    "aria-keyshortcuts": "/",
    size: 28,
    placeholder: "Find by name or keyword",
    value: search,
    oninput: filterBy("find"),
  });
  return card(
    "",
    row(h("h2", {}, "More attributes"), spacer, searchBox),
    above.length > 0 && note(`See above for ${above.map((a) => a.keyword).join(", ")}.`),
    found.length + above.length === 0 && note("This type of object has no such attribute."),
    h(
      "div",
      {},
      found.map(([heading, attributes]) => group(sheet, heading, attributes, search !== "")),
    ),
  );
}

/**
 * @param {Sheet} sheet
 * @param {string} verb
 * @param {Child} more
 */
function bar(sheet, verb, more) {
  const { draft, attributes } = sheet;
  const edited = attributes.filter((a) => isEdited(sheet, a));
  return h(
    "div",
    { class: "card save-bar" },
    draft.failure && problem(draft.failure),
    more,
    row(
      submit(verb),
      draft.isChanged && button("Discard changes", () => draft.clear()),
      h("code", { class: "dim grow" }, settingsText(edited, draft.editsTo(edited))),
    ),
  );
}

/**
 * @param {Sheet} sheet
 * @param {object} parts
 * @param {string} parts.verb
 * @param {(data: FormData) => unknown} parts.save
 * @param {Child} [parts.first] The rows that come before the attributes.
 * @param {Child} [parts.beforeSaving] What must be seen beside the button.
 */
export function attributeForm(sheet, { verb, save, first, beforeSaving }) {
  const common = sheet.attributes.filter((a) => a.support === "honoured" && !a.group);
  const others = sheet.attributes.filter((a) => !common.includes(a));
  return form(
    save,
    sheet.draft.wasRestored && h("p", { class: "warn" }, "The form has what you typed earlier, which is not saved."),
    card(
      "",
      h(
        "div",
        { class: "attributes" },
        first,
        common.map((a) => attributeRow(sheet, a)),
      ),
    ),
    others.length > 0 && moreAttributes(sheet, common, others),
    bar(sheet, verb, beforeSaving),
  );
}
