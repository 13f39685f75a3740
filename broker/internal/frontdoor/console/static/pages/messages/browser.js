/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * The messages of the queue that the page is about, with their search and actions.
 * @param {PageContext} _context
 * @param {string} _name
 * @returns {(queue: Schemas["Queue"]) => Child}
 */
export const messageBrowser = (_context, _name) => () => undefined;
