/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * @param {PageContext} _context
 * @param {{queue: string} | {channel: string} | {qmgr: true}} _subject
 * @returns {() => Child}
 */
export const historyCharts = (_context, _subject) => () => undefined;
