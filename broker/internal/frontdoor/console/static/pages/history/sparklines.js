/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * @param {PageContext} _context
 * @param {"queue" | "channel"} _kind
 * @param {() => string[]} _names
 * @returns {(name: string) => Child}
 */
export const sparklines = (_context, _kind, _names) => () => undefined;
