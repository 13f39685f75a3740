// Shows a body in one of its forms, a part at a time. The address has the form and the part, and whose they are.

import { button } from "../../ui/actions.js";
import { parameter, withQuery } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { download } from "../../ui/download.js";
import { linkButton, note, row, spacer, tabs } from "../../ui/elements.js";
import { formatNumber, formatSize, plural } from "../../ui/format.js";
import { bodyOf, controlCharacter } from "./body.js";
import { indentJSON, indentXML } from "./indent.js";

/** @import {Body, Message} from "./body.js" */

/**
 * @typedef {object} Form
 * @property {string} name
 * @property {string} title
 * @property {number} parts
 * @property {(index: number) => string} part
 */

const charactersInPart = 50_000;
const bytesInPart = 8192;
const maxIndented = 8 * 2 ** 20;

/** @type {WeakMap<Message, {forms: Form[], remarks: string}>} */
const prepared = new WeakMap();

/** @param {Message} message */
export function bodyView(message) {
  const body = bodyOf(message);
  if (body.bytes.length === 0) return note("The body is empty.");
  const { forms, remarks } = prepared.get(message) ?? prepare(body);
  prepared.set(message, { forms, remarks });
  const of = (message.stored_id ?? message.message_id ?? "").slice(-8);
  const chosen = (/** @type {string} */ name) => (parameter("of") === of ? parameter(name) : "");
  const form = forms.find(({ name }) => name === chosen("body")) ?? forms[0];
  const part = Math.max(1, Math.min(parseInt(chosen("part")) || 1, form.parts));
  /** @type {(body: string, part: number) => string} */
  const address = (body, part) => withQuery({ of, body, part: part > 1 && part });
  const fileName = `${message.message_id ?? "message"}.${body.text === undefined ? "bin" : "txt"}`;
  return [
    row(
      tabs(forms.map(({ name, title }) => [title, address(name, 1), name === form.name])),
      spacer,
      button("Download", () => download(new Blob([body.bytes]), fileName)),
    ),
    h(
      "pre",
      { key: `${form.name} ${part}`, class: `body ${form.name}`, tabindex: 0, role: "region", "aria-label": "Body" },
      form.part(part - 1),
    ),
    row(
      note(`The body has ${plural(body.bytes.length, "byte")}. ${remarks}`),
      spacer,
      form.parts > 1 && pager(part, form.parts, (part) => address(form.name, part)),
    ),
  ];
}

/**
 * @param {number} part
 * @param {number} parts
 * @param {(part: number) => string} address
 */
const pager = (part, parts, address) => [
  h("b", { role: "status" }, `Part ${formatNumber(part)} of ${formatNumber(parts)}`),
  part > 1 && [linkButton("First part", address(1)), linkButton("Previous part", address(part - 1))],
  part < parts && [linkButton("Next part", address(part + 1)), linkButton("Last part", address(parts))],
];

/**
 * The first form is the one that suits the body best.
 * @param {Body} body
 */
function prepare({ bytes, text, remark = "" }) {
  if (text === undefined) return { forms: [hexForm(bytes)], remarks: remark };
  const { form, failure } = indented(text);
  const hidden = controlCharacter.test(text) && "It has control characters, which only Hexadecimal shows.";
  return {
    forms: [...(form ? [form] : []), textForm("text", "Text", text), hexForm(bytes)],
    remarks: [remark, failure, hidden].filter(Boolean).join(" "),
  };
}

/**
 * @param {string} text
 * @returns {{form?: Form, failure?: string}}
 */
function indented(text) {
  const first = /\S/.exec(text)?.[0] ?? "";
  if (!["{", "[", "<"].includes(first)) return {};
  const [language, indent] = first === "<" ? ["XML", indentXML] : ["JSON", indentJSON];
  if (text.length > maxIndented) return { failure: `${language} is formatted only up to ${formatSize(maxIndented)}.` };
  const result = indent(text);
  if (result === undefined) return { failure: `It is not well-formed ${language}, so it is not formatted.` };
  return { form: textForm("formatted", `Formatted ${language}`, result) };
}

/**
 * @param {string} name
 * @param {string} title
 * @param {string} text
 * @returns {Form}
 */
function textForm(name, title, text) {
  const splitsPair = (/** @type {number} */ at) => (text.codePointAt(at - 1) ?? 0) > 0xffff;
  const start = (/** @type {number} */ i) => i * charactersInPart - Number(splitsPair(i * charactersInPart));
  return {
    name,
    title,
    parts: Math.ceil(text.length / charactersInPart),
    part: (i) => text.slice(start(i), start(i + 1)),
  };
}

/**
 * @param {Uint8Array} bytes
 * @returns {Form}
 */
function hexForm(bytes) {
  let shown = { index: -1, text: "" };
  const part = (/** @type {number} */ index) => {
    if (index === shown.index) return shown.text;
    const lines = [];
    for (let at = index * bytesInPart; at < Math.min((index + 1) * bytesInPart, bytes.length); at += 16) {
      lines.push(hexLine(at, bytes.subarray(at, at + 16)));
    }
    shown = { index, text: lines.join("\n") };
    return shown.text;
  };
  return { name: "hex", title: "Hexadecimal", parts: Math.ceil(bytes.length / bytesInPart), part };
}

/**
 * @param {number} offset
 * @param {Uint8Array} bytes
 */
function hexLine(offset, bytes) {
  const ascii = String.fromCharCode(...bytes).replace(/[^ -~]/g, ".");
  return `${offset.toString(16).padStart(8, "0")}  ${hex(bytes, " ").padEnd(47)}  ${ascii}`;
}

/** @param {Uint8Array} bytes */
export const hex = (bytes, separator = "") =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(separator);
