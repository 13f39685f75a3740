// The figures at the top of the overview. Each leads to where it is explained.

import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { formatNumber } from "../../ui/format.js";
import { channelURL, isInTrouble, totalRate, totalWaiting } from "./channels.js";
import { isUp, oncePerQMgr } from "./members.js";

/** @import {Tone} from "../../ui/elements.js" */
/** @import {Picture} from "./survey.js" */

/**
 * @param {string} label
 * @param {string} value
 * @param {string} href
 * @param {{tone?: Tone | false, isPartial?: boolean}} [look]
 */
const tile = (label, value, href, { tone, isPartial } = {}) =>
  h(
    "a",
    { key: label, class: "card", href },
    h("span", { class: "dim" }, label),
    h("b", { class: tone }, isPartial && h("small", {}, "at least "), value),
  );

/** @param {Picture} picture */
export const summaryTiles = (picture) =>
  h(
    "div",
    { class: "tiles summary" },
    picture.roster.members.length > 0
      ? membersTile(picture)
      : tile("Local queues, with SYSTEM", formatNumber(picture.own.local_queues), pageURL(["queues"])),
    channelTiles(picture),
    tile("Messages here", formatNumber(picture.own.messages), pageURL(["queues"], { sort: "-depth" })),
  );

/** @param {Picture} picture */
function membersTile({ roster }) {
  const members = oncePerQMgr(roster.members);
  const up = members.filter(isUp).length;
  const label = roster.incomplete.length > 0 ? "Known members up" : "Members up";
  return tile(label, `${up} of ${members.length}`, pageURL(["members"]), { tone: up < members.length && "bad" });
}

/** @param {Picture} picture */
function channelTiles({ channels, unknown }) {
  const troubled = channels.filter(isInTrouble);
  const [deepest] = channels.filter((channel) => channel.waiting > 0).sort((a, b) => b.waiting - a.waiting);
  const isPartial = unknown.length > 0;
  const all = pageURL(["channels"]);
  return [
    tile(
      "Channels in trouble",
      isPartial
        ? formatNumber(troubled.length)
        : `${formatNumber(troubled.length)} of ${formatNumber(channels.length)}`,
      troubled.length > 0 ? channelURL(troubled[0]) : all,
      { tone: troubled.length > 0 && "bad", isPartial },
    ),
    tile("Waiting for channels", formatNumber(totalWaiting(channels)), deepest ? channelURL(deepest) : all, {
      tone: totalWaiting(troubled) > 0 && "warn",
      isPartial,
    }),
    tile("Crossing channels", `${formatNumber(totalRate(channels))}/s`, all, {
      isPartial: isPartial || channels.some((channel) => channel.rate === undefined),
    }),
  ];
}
