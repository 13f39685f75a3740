/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * @param {PageContext} _context
 * @param {{queue: string} | {topic: () => string}} _destination
 * @returns {() => Child}
 */
export const putForm = (_context, _destination) => () => undefined;
