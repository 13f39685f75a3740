// One attribute in a form: its label, a control that suits its kind, and what it means.

import { input, select } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { formatNumber } from "../../ui/format.js";
import { inWords, normalize } from "./attributes.js";
import { labelWithKeyword } from "./display.js";

/** @import {Child, Props} from "../../ui/dom.js" */
/** @import {Attribute} from "./attributes.js" */
/** @import {Sheet} from "./saving.js" */

/**
 * @param {string} id That of the control.
 * @param {Child} label
 * @param {Child} control
 * @param {Child} meaning
 * @param {string} [state]
 */
export const formRow = (id, label, control, meaning, state = "") =>
  h(
    "div",
    { key: id, class: `attribute ${state}` },
    h("label", { for: id }, h("span", {}, label)),
    h("div", { class: "control" }, control),
    h("small", { id: `${id}-meaning` }, meaning),
  );

/** Returns the props that tie a control to its row. @param {string} id */
export const inRow = (id) => ({ id, "aria-describedby": `${id}-meaning` });

/**
 * @param {Sheet} sheet
 * @param {Attribute} attribute
 */
export const isEdited = ({ draft, start }, attribute) =>
  attribute.name in draft.edits && normalize(attribute, draft.edits[attribute.name]) !== start[attribute.name];

/**
 * Whether the queue manager's refusal names the attribute.
 * @param {Sheet} sheet
 * @param {Attribute} attribute
 */
export const isBlamed = ({ draft }, { keyword }) => draft.failure.split(/[^\w.]+/).includes(keyword);

/**
 * Says in words which values an attribute takes, unless its control shows that.
 * @param {Attribute} attribute
 */
function rangeOf({ kind, min = 0, max = 0, words = [] }) {
  if (kind === "integer")
    return `It takes ${[`${formatNumber(min)} to ${formatNumber(max)}`, ...words].join(", or ")}. `;
  if (kind !== "list") return "";
  return words.length > 0 ? `One on each line, of ${words.join(", ")}. ` : "One on each line. ";
}

/**
 * A secret's field is empty until a new one is typed, so that nothing is added to the stars that stand for the old one.
 * @param {Sheet} sheet
 * @param {Attribute} attribute
 * @param {Props} props
 */
function secretControl({ draft, start, object }, attribute, props) {
  const isKept = start[attribute.name] !== "" && !(attribute.name in draft.edits);
  return [
    input({
      ...props,
      type: "password",
      autocomplete: "new-password",
      placeholder: isKept && "Set, and never shown",
      value: draft.edits[attribute.name] ?? "",
      oninput: (event) => draft.set(attribute, event.currentTarget.value || undefined, object),
    }),
    isKept && smallButton("Remove", attribute, () => draft.set(attribute, "", object)),
  ];
}

/**
 * @param {string} text
 * @param {Attribute} attribute
 * @param {() => void} act
 */
const smallButton = (text, { keyword }, act) =>
  h("button", { type: "button", key: text, class: "small", "aria-label": `${text} ${keyword}`, onclick: act }, text);

/**
 * @param {Sheet} sheet
 * @param {Attribute} attribute
 * @param {string} id
 * @returns {Child}
 */
function control(sheet, attribute, id) {
  const { draft, start, object } = sheet;
  const { name, kind, words = [] } = attribute;
  const value = draft.edits[name] ?? start[name];
  // After a lost answer the old value may be gone, and so asking for it is an edit too.
  const isUndone = (/** @type {string} */ text) => text === start[name] && draft.unanswered.length === 0;
  const set = (/** @type {string} */ text) => draft.set(attribute, isUndone(text) ? undefined : text, object);
  /** @type {Props} */
  const props = {
    ...inRow(id),
    disabled: Boolean(attribute.fixed && object),
    "aria-invalid": isBlamed(sheet, attribute),
    "aria-required": attribute.required,
    oninput: (event) => set(event.currentTarget.value),
  };
  if (attribute.secret) return secretControl(sheet, attribute, props);
  if (kind === "choice") return select(words, { ...props, value });
  if (kind === "list") return h("textarea", { ...props, value, rows: Math.min(12, value.split("\n").length + 1) });
  if (kind === "boolean") {
    props.oninput = (event) => set(String(event.currentTarget.checked));
    const box = h("input", { ...props, type: "checkbox", role: "switch", checked: value === "true" });
    return [box, h("span", { "aria-hidden": true }, inWords(attribute, value))];
  }
  if (words.length === 0) return input({ ...props, value, inputmode: kind === "integer" && "numeric" });
  const options = words.map((word) => h("option", {}, word));
  return [input({ ...props, value, list: `${id}-words` }), h("datalist", { id: `${id}-words` }, options)];
}

/**
 * @param {Sheet} sheet
 * @param {Attribute} attribute
 */
function meaning(sheet, attribute) {
  const { name, description, support, why, fixed } = attribute;
  const initial = sheet.defaults[name];
  const isDefault = (sheet.draft.edits[name] ?? sheet.start[name]) === initial;
  const limit = support === "kept" ? "It has no effect" : "Only the default is accepted";
  return [
    `${description}. ${rangeOf(attribute)}`,
    fixed && sheet.object && "It was fixed when the object was created. ",
    !isDefault && initial !== "" && `The default is ${inWords(attribute, initial)}. `,
    support !== "honoured" && h("span", { class: !isDefault && "warn" }, `${limit}: ${why}. `),
    sheet.object &&
      isEdited(sheet, attribute) &&
      h("b", {}, `At present it is ${inWords(attribute, sheet.start[name])}.`),
  ];
}

/**
 * @param {Sheet} sheet
 * @param {Attribute} attribute
 */
export function attributeRow(sheet, attribute) {
  const id = `attribute-${attribute.name}`;
  const edited = isEdited(sheet, attribute);
  const undo = () => {
    sheet.draft.set(attribute, undefined);
    document.getElementById(id)?.focus();
  };
  return formRow(
    id,
    [labelWithKeyword(attribute), attribute.required && !sheet.object && h("i", {}, " required")],
    [control(sheet, attribute, id), edited && smallButton("Undo", attribute, undo)],
    meaning(sheet, attribute),
    edited ? "edited" : "",
  );
}
