/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */

/**
 * A message's whole body, typed properties and descriptor.
 * @param {Schemas["Message"]} _message
 * @returns {Child}
 */
export const messageContent = (_message) => undefined;

/**
 * The start of the body, for one line of a list.
 * @param {Schemas["Message"]} message
 * @returns {Child}
 */
export const bodyPreview = (message) => message.text?.slice(0, 200);
