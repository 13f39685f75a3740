import { pageURL } from "../../ui/address.js";
import { linkButton } from "../../ui/elements.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @typedef {{name: string, type?: string, etag?: string, automatic?: boolean, attributes: Record<string, unknown>}} Defined */

/**
 * @param {string} kind The resource's path, such as "queues".
 * @param {string} text
 * @returns {Child}
 */
export const createLink = (kind, text) => linkButton(text, pageURL(["objects", kind], { new: "yes" }));

/**
 * Edit, Copy, the inhibits and Delete, for a page's heading.
 * @param {PageContext} _context
 * @param {string} _kind
 * @param {Defined} _object
 * @returns {Child}
 */
export const objectActions = (_context, _kind, _object) => undefined;

/**
 * @param {string} _kind
 * @param {Defined} _object
 * @returns {Child}
 */
export const attributesCard = (_kind, _object) => undefined;
