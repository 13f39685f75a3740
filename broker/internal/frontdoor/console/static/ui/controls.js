// Labelled controls. Those with a `name` reach their form's action as FormData.

import { h } from "./dom.js";

/** @import {Child, Props} from "./dom.js" */

/**
 * @param {Child} label
 * @param {Child} control
 * @param {Child} [hint]
 */
export const field = (label, control, hint) =>
  h("label", { class: "above grow" }, label, control, hint && h("small", {}, hint));

/**
 * A line of text that the browser does not correct, since names and ids are exact.
 * @param {Props} props
 */
export const input = (props) =>
  h("input", { autocomplete: "off", autocapitalize: "none", spellcheck: "false", ...props });

/**
 * @param {Child} label
 * @param {Props} props
 */
export const checkbox = (label, props) => h("label", {}, h("input", { type: "checkbox", ...props }), label);

/**
 * @param {(string | [value: string, text: string])[]} options
 * @param {Props} props
 */
export const select = (options, props) =>
  h(
    "select",
    props,
    options
      .map((option) => (typeof option === "string" ? [option, option] : option))
      .map(([value, text]) => h("option", { key: value, value }, text)),
  );

/**
 * Returns a field's text without the blanks around it.
 * @param {FormData} data
 * @param {string} name
 */
export const textOf = (data, name) => String(data.get(name) ?? "").trim();
