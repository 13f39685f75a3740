import { h } from "../../ui/dom.js";
import { formatSize } from "../../ui/format.js";
import { bodyLength, bodyOf } from "./body.js";
import { bodyView, hex } from "./bodyview.js";
import { deadLetterList, descriptorList, propertyTable, transmissionList } from "./descriptor.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {Message} from "./body.js" */

/** The bytes of each body that a list asks for. */
export const previewLength = 200;

/**
 * @param {string} title
 * @param {Child} content
 */
const section = (title, content) => h("section", {}, h("h2", {}, title), content);

/**
 * A message's whole body, typed properties and descriptor. What is costly is kept for as long as the same object is given.
 * @param {Message} message
 * @returns {Child}
 */
export const messageContent = (message) =>
  h(
    "div",
    { class: "message-content stack" },
    message.dead_letter && section("Dead-letter header", deadLetterList(message.dead_letter)),
    message.transmission && section("Transmission header", transmissionList(message.transmission)),
    h("section", {}, bodyView(message)),
    h(
      "div",
      { class: "split even" },
      section("Descriptor", descriptorList(message)),
      section("Properties", propertyTable(message)),
    ),
  );

/**
 * The start of the body, for one line of a list.
 * @param {Message} message
 * @returns {Child}
 */
export function bodyPreview(message) {
  const { bytes, text } = bodyOf(message);
  const length = bodyLength(message);
  if (length === 0) return h("span", { class: "dim" }, "Empty");
  if (text === undefined) {
    const start = `${hex(bytes.subarray(0, 8), " ")}${length > 8 ? " …" : ""}`;
    return h("span", { class: "body-preview dim" }, `Binary, ${formatSize(length)}: `, h("code", {}, start));
  }
  const isCut = length > bytes.length || text.length > previewLength;
  return h("code", { class: "body-preview" }, text.slice(0, previewLength).replace(/\p{Cc}+/gu, " "), isCut && "…");
}
