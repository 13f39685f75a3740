// What must be known about an object before it is changed.

import { isAdmin } from "../../api/session.js";
import { h } from "../../ui/dom.js";
import { link, note } from "../../ui/elements.js";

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
      "The configuration file has this object. A change made here outlasts a reload or a restart. ",
      "Where it differs from the file it is reported as drift, and ferry reload --force undoes it.",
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
  !isAdmin() && note("Only an administrator can change objects here."),
  isAdmin() && !object.etag && !object.deleted && olderRelease(context),
];
