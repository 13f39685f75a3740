// How far the members have come with a cluster's shared definitions.

import { path } from "../../api/client.js";
import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, card, definitionList, link, note, row } from "../../ui/elements.js";
import { formatNumber, formatTime, plural } from "../../ui/format.js";
import { show } from "../../ui/live.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Tone} from "../../ui/elements.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Defined, Kind} from "./kinds.js" */

/** @type {Record<Schemas["SharedDefinition"]["instance"], [string, Tone]>} */
const instanceStates = {
  hosted: ["hosted", "good"],
  none: ["not a host", "dim"],
  pending: ["pending", "warn"],
  clash: ["name clash", "bad"],
  refused: ["refused", "bad"],
  leaving: ["leaving", "warn"],
  leftover: ["left over", "warn"],
  declined: ["declined", "dim"],
};

/** @type {Record<Member["state"], [string, Tone]>} */
const memberStates = {
  down: ["Down", "bad"],
  behind: ["Behind", "warn"],
  older: ["Too old a release", "warn"],
  declines: ["Declining", "dim"],
  current: ["Caught up", "good"],
};

/** @typedef {Schemas["SharedStatus"]["members"][number]} Member */

const maxMembersShown = 50;

/** @param {Defined} definition */
export const instanceState = ({ instance = "pending", deleted, problem }) => [
  deleted && badge("deleted"),
  badge(...instanceStates[instance]),
  problem && note(problem),
];

/**
 * Each member leads to its own view of the definition, which says what its problem is.
 * @param {Member[]} members
 * @param {string[]} segments
 * @param {string} cluster
 */
function memberLinks(members, segments, cluster) {
  const shown = members.toSorted((a, b) => b.problems - a.problems).slice(0, maxMembersShown);
  return row(
    shown.map(({ name, problems }) =>
      h(
        "span",
        { key: name },
        link(name, pageURL(segments, { cluster, on: name })),
        problems > 0 && [" ", badge(plural(problems, "problem"), "bad")],
      ),
    ),
    members.length > shown.length && `and ${formatNumber(members.length - shown.length)} more`,
  );
}

/**
 * Returns a view of the members' progress with all the cluster's definitions and, if one is given, of its state here.
 * @param {PageContext} context
 * @param {Kind} kind
 */
export function rolloutCard(context, { id, cluster }) {
  /** @type {Live<Schemas["Cluster"]>} */
  const live = context.watch((signal) => context.call("GET", path`clusters/${cluster}`, { signal }));

  /** @param {Schemas["Cluster"]} answer */
  function progress({ shared }) {
    if (!shared) return note("Nothing has been shared yet.");
    const byState = Map.groupBy(shared.members, (member) => String(member.state));
    const segments = ["objects", id, ...context.names.slice(1)];
    return definitionList(
      Object.entries(memberStates).map(([state, look]) => {
        const members = byState.get(state);
        return [badge(...look), members && memberLinks(members, segments, cluster)];
      }),
    );
  }

  /** @param {Defined} definition */
  const here = (definition) =>
    definitionList([
      [`On ${context.member}`, instanceState(definition)],
      [
        "Version",
        `${definition.version}, of ${formatTime(definition.updated ?? "")}${definition.author ? `, by ${definition.author}` : ""}`,
      ],
    ]);

  return (/** @type {Defined | undefined} */ definition = undefined) =>
    h(
      "div",
      { class: definition && "split even" },
      definition && card("This definition", here(definition)),
      card(`Members, for all shared definitions of ${cluster}`, show(live, progress)),
    );
}
