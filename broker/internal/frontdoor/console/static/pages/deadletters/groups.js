// The counts by reason and destination.

import { isAdmin } from "../../api/session.js";
import { h } from "../../ui/dom.js";
import { card, note, row, spacer } from "../../ui/elements.js";
import { formatNumber, formatTime, plural } from "../../ui/format.js";
import { table } from "../../ui/table.js";
import { actionButtons } from "./actions.js";
import { criteriaOf, filteredURL, hasExactCriteria } from "./filters.js";
import { causeOf, destinationLink, destinationText, detail, reasonCode, reasonTitle } from "./reasons.js";

/** @import {PageContext} from "../../ui/page.js" */
/** @import {Target} from "./actions.js" */
/** @import {Group} from "./filters.js" */
/** @import {Reading} from "./reading.js" */

/** @param {Group} group */
const headerOf = (group) => (group.no_header ? undefined : group);

/** @param {Group} group */
const describe = (group) =>
  `the ${formatNumber(group.count)} ` +
  (group.no_header ? "with no header" : `for ${destinationText(group)} with reason ${group.reason}`);

/**
 * @param {Reading} reading
 * @param {Group} group
 * @returns {Target}
 */
const groupTarget = ({ counts }, group) => ({
  count: group.count,
  description: describe(group),
  query: { queue: counts.queue, counted: counts.id, ...criteriaOf(group) },
  hasHeader: !group.no_header,
});

/**
 * @param {Reading} reading
 * @returns {Target}
 */
function wholeTarget({ counts, criteria }) {
  const isFiltered = Object.keys(criteria).length > 0;
  return {
    count: counts.selected,
    description: `the ${formatNumber(counts.selected)} on ${counts.queue} that ${isFiltered ? "the filters select" : "were counted"}`,
    query: { queue: counts.queue, counted: counts.id, ...(isFiltered ? criteria : { all: "true" }) },
    hasHeader: counts.groups.some((group) => !group.no_header),
  };
}

/**
 * @param {PageContext} context
 * @param {Reading} reading
 */
const groupTable = (context, reading) =>
  table({
    rows: reading.counts.groups,
    key: ({ no_header, reason, queue, qmgr }) => JSON.stringify([no_header, reason, queue, qmgr]),
    columns: [
      {
        title: "Count",
        kind: "number",
        cell: (group) =>
          h(
            "a",
            { class: "dead-count", href: filteredURL(criteriaOf(group)), "aria-label": `Show ${describe(group)}` },
            formatNumber(group.count),
          ),
      },
      {
        title: "Reason",
        kind: "text",
        cell: (group) => [
          h("b", {}, reasonTitle(headerOf(group))),
          group.no_header ? causeOf(undefined) : detail(reasonCode(group)),
        ],
      },
      { title: "Destination", cell: (group) => destinationLink(headerOf(group), context.member) },
      { title: "Given up by", cell: ({ by = [], by_others }) => by.join(", ") + (by_others ? " and others" : "") },
      {
        title: "Latest",
        cell: ({ first, last }) =>
          last &&
          h(
            "span",
            { class: "dead-time" },
            formatTime(last),
            first && formatTime(first) !== formatTime(last) && detail(`first ${formatTime(first)}`),
          ),
      },
      isAdmin() && {
        title: "Actions",
        kind: "actions",
        cell: (group) => hasExactCriteria(group) && actionButtons(context, groupTarget(reading, group)),
      },
    ],
  });

/**
 * @param {PageContext} context
 * @param {Reading} reading
 */
export function groupsCard(context, reading) {
  const { selected, total, groups } = reading.counts;
  const others = groups.reduce((rest, group) => rest - group.count, selected);
  const needsWhole = groups.length > 1 || !groups.every(hasExactCriteria);
  return card(
    undefined,
    row(
      h("h2", {}, "By reason and destination"),
      h("span", { class: "dim" }, selected < total && `${formatNumber(selected)} of `, plural(total, "message")),
      spacer,
      needsWhole && row(actionButtons(context, wholeTarget(reading), ` all ${formatNumber(selected)}`)),
    ),
    h("div", { class: "dead-table dead-groups" }, groupTable(context, reading)),
    others > 0 && note(`Smaller groups have ${formatNumber(others)} more. Use a filter to see them.`),
  );
}
