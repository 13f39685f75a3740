// What must be known about an object before it is changed.

import { isAdmin } from "../../api/session.js";
import { h } from "../../ui/dom.js";
import { link, note } from "../../ui/elements.js";
import { isNonDurable } from "./changes.js";

/** @import {PageContext} from "../../ui/page.js" */
/** @import {Attribute} from "./attributes.js" */
/** @import {Defined, Kind} from "./kinds.js" */

/** @param {PageContext} context */
export const olderRelease = ({ member }) =>
  note(`${member} runs an earlier release, on which a form could overwrite another change. Use MQSC, or upgrade it.`);

/**
 * Says what else governs an object, if anything does.
 * @param {Kind} kind
 * @param {Defined} object
 */
export const sourceNotice = (kind, { name, automatic, shared_in: cluster, in_file }) => [
  automatic &&
    note(
      kind.id === "channels"
        ? "This sender follows the cluster receiver of the same name. Change that, on its own queue manager."
        : "This is one of the node's own ports. Change it in the configuration file.",
    ),
  cluster &&
    note(
      "This is an instance of ",
      link(h("span", {}, `a shared definition of ${cluster}`), kind.sharedIn(cluster).formURL(name)),
      ". It can be changed only there, for all its hosts.",
    ),
  in_file &&
    note(
      "The configuration file has this object. A change to what the file sets is reported as drift, ",
      "and lasts until that setting is edited in the file, or until ",
      h("code", {}, "ferry reload --force"),
      ".",
    ),
];

/**
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {Defined} object
 * @param {Attribute[]} attributes
 */
export const notices = (context, kind, object, attributes) => [
  sourceNotice(kind, object),
  !kind.isShared &&
    attributes[0].template === object.name &&
    note(`New ${kind.noun}s start with this one's values. Changing it does not change those that exist.`),
  isNonDurable(object) && note("It is not durable. It cannot be changed, and ends with its consumer."),
  !isAdmin() && note("Only an administrator can change objects here."),
  isAdmin() && !object.etag && !object.deleted && olderRelease(context),
];
