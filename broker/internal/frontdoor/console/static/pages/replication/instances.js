/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * @param {PageContext} _context
 * @param {Schemas["Replication"]} _replication
 * @returns {Child}
 */
export const instancesCard = (_context, _replication) => undefined;
