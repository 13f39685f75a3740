// What the pages of queues, channels and topics show of an object's definition. A kind is named as in the API's paths.

import { isAdmin } from "../../api/session.js";
import { linkButton } from "../../ui/elements.js";
import { isEditable } from "./changes.js";
import { deleteButton } from "./deletion.js";
import { displayCard } from "./display.js";
import { Kind } from "./kinds.js";
import { sourceNotice } from "./notices.js";
import { inhibitButtons } from "./switches.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Defined} from "./kinds.js" */

/**
 * Only an administrator gets the link.
 * @param {string} kind
 * @param {string} text
 * @returns {Child}
 */
export const createLink = (kind, text) => isAdmin() && linkButton(text, new Kind(kind).listURL({ new: "yes" }));

/**
 * Edit, Copy, the inhibits and Delete, as far as the user can do them.
 * @param {PageContext} context
 * @param {string} kindID
 * @param {Defined} object
 * @returns {Child}
 */
export function objectActions(context, kindID, object) {
  const kind = new Kind(kindID);
  if (isAdmin() && object.shared_in) {
    return linkButton("Edit the shared definition", kind.sharedIn(object.shared_in).formURL(object.name));
  }
  return (
    isEditable(object) && [
      linkButton("Edit", kind.formURL(object.name)),
      linkButton("Copy", kind.listURL({ new: "yes", like: object.name })),
      inhibitButtons(context, kind, object),
      deleteButton(context, kind, object),
    ]
  );
}

/**
 * @param {string} kind
 * @param {Defined} object
 * @returns {Child}
 */
export const attributesCard = (kind, object) =>
  displayCard(new Kind(kind), object, { lead: sourceNotice(new Kind(kind), object) });
