/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * @param {PageContext} _context
 * @param {{object?: string}} [_about]
 * @returns {() => Child}
 */
export const recentEvents = (_context, _about) => () => undefined;
