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
    troubleTile(picture),
    waitingTile(picture),
    rateTile(picture),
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
function troubleTile({ channels, unknown }) {
  const troubled = channels.filter(isInTrouble);
  const isPartial = unknown.length > 0;
  return tile(
    "Channels in trouble",
    formatNumber(troubled.length) + (isPartial ? "" : ` of ${formatNumber(channels.length)}`),
    troubled.length > 0 ? channelURL(troubled[0]) : pageURL(["channels"]),
    { tone: troubled.length > 0 && "bad", isPartial },
  );
}

/**
 * It leads to the channel that has the most, or to the queues of the member where more have no channel.
 * @param {Picture} picture
 */
function waitingTile({ channels, statuses, unknown }) {
  const members = [...statuses.values()];
  const unserved = members.reduce((sum, status) => sum + (status.unserved ?? 0), 0);
  const [most] = [
    { count: 0, href: pageURL(["channels"]) },
    ...channels.map((channel) => ({ count: channel.waiting, href: channelURL(channel) })),
    ...members.map(({ name: on, unserved = 0 }) => ({
      count: unserved,
      href: pageURL(["queues"], { on, sort: "-depth" }),
    })),
  ].sort((a, b) => b.count - a.count);
  return tile("Waiting for channels", formatNumber(totalWaiting(channels) + unserved), most.href, {
    tone: totalWaiting(channels.filter(isInTrouble)) + unserved > 0 && "warn",
    // An earlier release leaves out the transmission queues whose channels have never run.
    isPartial: unknown.length > 0 || members.some((status) => status.unserved === undefined),
  });
}

/** @param {Picture} picture */
const rateTile = ({ channels, unknown }) =>
  tile("Crossing channels", `${formatNumber(totalRate(channels))}/s`, pageURL(["channels"]), {
    isPartial: unknown.length > 0 || channels.some((channel) => channel.rate === undefined),
  });
