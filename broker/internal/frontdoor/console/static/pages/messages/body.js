// A message's body as bytes, and as text if it is text.

import { decode } from "./charsets.js";

/** @import {Schemas} from "../../api/types.js" */
/** @typedef {Schemas["Message"]} Message */

/**
 * @typedef {object} Body
 * @property {Uint8Array<ArrayBuffer>} bytes
 * @property {string} [text]
 * @property {string} [remark] How the text was decoded, or why there is none.
 */

/** @type {WeakMap<Message, Body>} */
const bodies = new WeakMap();

/** Text has no control characters but tabs, line breaks and form feeds. */
export const controlCharacter = /[^\P{Cc}\t\n\f\r]/u;

/** @param {Message} message */
export function bodyOf(message) {
  const body = bodies.get(message) ?? read(message);
  bodies.set(message, body);
  return body;
}

/**
 * The length of the whole body, also for a preview.
 * @param {Message} message
 */
export const bodyLength = (message) => message.body_length ?? bodyOf(message).bytes.length;

/**
 * @param {Message} message
 * @returns {Body}
 */
function read(message) {
  const { text, ccsid } = message;
  if (text !== undefined) {
    const remark = ccsid && ccsid !== 1208 ? `It is shown as UTF-8, although its CCSID is ${ccsid}.` : undefined;
    return { bytes: new TextEncoder().encode(text), text, remark };
  }
  const binary = atob(message.base64 ?? "");
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return { bytes, ...textIn(bytes, message) };
}

/**
 * Bytes count as text only if the message says that they are, or if they are UTF-8 without a control character.
 * @param {Uint8Array} bytes
 * @param {Message} message
 */
function textIn(bytes, { amqp_body, format, ccsid, encoding, content_type = "", body_length = 0 }) {
  if (amqp_body) return { remark: "It is AMQP's encoding of a value that is neither text nor bytes, such as a map." };
  const options = { encoding, isCut: body_length > bytes.length };
  const named = /;\s*charset="?([\w-]+)/i.exec(content_type)?.[1].toLowerCase();
  const declared = named ?? (format === "MQSTR" && ccsid);
  if (declared) {
    const text = decode(bytes, declared, options);
    const name = named ?? `CCSID ${ccsid}`;
    return { text, remark: text === undefined ? `The console cannot read it as ${name}.` : `It is text in ${name}.` };
  }
  const text = !ccsid || ccsid === 1208 ? decode(bytes, "utf-8", options) : undefined;
  if (text === undefined || controlCharacter.test(text)) return { remark: "It is binary." };
  return { text, remark: "It was put as bytes, which are valid UTF-8." };
}
