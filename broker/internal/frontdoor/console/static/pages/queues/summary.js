// The figures at the top of a queue's page, and its statistics.

import { h } from "../../ui/dom.js";
import { card, definitionList, tiles } from "../../ui/elements.js";
import { formatAge, formatNumber, formatTime } from "../../ui/format.js";
import { depthMeter, depthText, figure, oldestText, rateText } from "./figures.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {Counted} from "./figures.js" */

/**
 * @param {string} label
 * @param {number | undefined} count
 * @returns {[string, Child] | false}
 */
const tileIfAny = (label, count) => (count ? [label, formatNumber(count)] : false);

/**
 * @param {Counted & {hosts: number}} counted
 * @param {Schemas["QueueStatus"] | undefined} own The status here, which tells why messages cannot be got.
 * @param {string} member
 */
export function figureTiles(counted, own, member) {
  const { status, max_depth: maxDepth, hosts, incomplete } = counted;
  if (!status && !incomplete) return undefined;
  const here = hosts > 0 ? ` on ${member}` : "";
  return h(
    "div",
    { class: "queue-figures" },
    tiles([
      [
        hosts > 0 ? "Total depth" : "Depth",
        [
          depthText(counted),
          maxDepth !== undefined && h("small", { class: "dim" }, ` of ${formatNumber(maxDepth)}`),
          depthMeter(counted),
        ],
        Boolean(status?.full) && "bad",
      ],
      tileIfAny(`Held${here}`, own?.uncommitted_gets),
      tileIfAny(`Uncommitted${here}`, own?.uncommitted_puts),
      tileIfAny(`Not yet due${here}`, own?.not_due),
      ["Oldest", figure(counted, oldestText) || (incomplete ? "?" : "none")],
      ["Consumers", figure(counted, ({ consumers }) => formatNumber(consumers))],
      ["Producers", figure(counted, ({ producers }) => formatNumber(producers))],
      ["In/s", figure(counted, ({ put_rate: rate }) => rateText(rate))],
      ["Out/s", figure(counted, ({ get_rate: rate }) => rateText(rate))],
    ]),
  );
}

/** @param {number | undefined} micros */
const waitText = (micros) =>
  micros ? (micros < 10e6 ? `${formatNumber(micros / 1000)} ms` : formatAge(micros / 1e6)) : undefined;

/**
 * @param {Schemas["QueueStatus"]} status
 * @param {string} member
 */
export const statisticsCard = (status, member) =>
  card(
    `Statistics on ${member}`,
    definitionList([
      ["Last put", status.last_put && formatTime(status.last_put)],
      ["Last get", status.last_get && formatTime(status.last_get)],
      ["Time on the queue, lately", waitText(status.recent_wait_micros)],
      ["Time on the queue, in the long term", waitText(status.long_term_wait_micros)],
      ["Counted since", status.statistics_since && formatTime(status.statistics_since)],
      ["Messages in", status.statistics_since && formatNumber(status.messages_in ?? 0)],
      ["Messages out", status.statistics_since && formatNumber(status.messages_out ?? 0)],
      ["Greatest depth", status.statistics_since && formatNumber(status.peak_depth ?? 0)],
    ]),
  );
