// Shows publications as they are made. The parameters watch and selector keep a watch in the address.

import { isAdmin } from "../../api/session.js";
import { button, form, submit } from "../../ui/actions.js";
import { go, parameter, withQuery } from "../../ui/address.js";
import { input, textOf } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { badge, card, nameText, note, problem, row, spacer } from "../../ui/elements.js";
import { formatNumber, formatTimeOfDay, plural } from "../../ui/format.js";
import { table } from "../../ui/table.js";
import { bodyPreview, messageContent } from "../messages/content.js";
import { Feed } from "./feed.js";
import { isPattern } from "./names.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Entry} from "./feed.js" */

const eventsRoot = "$SYS/Ferry/Events";

/**
 * @param {PageContext} context
 * @param {string} topic
 */
function whyNot(context, topic) {
  if (isAdmin()) return "";
  if (!`${topic}/`.startsWith(`${eventsRoot}/`))
    return `A reader may not watch publications, except the events below ${eventsRoot}.`;
  return context.isLocal ? "" : "Only an administrator may watch through another member.";
}

/** @param {Feed} feed */
function stateBadge(feed) {
  if (feed.hasEnded) return badge("stopped");
  if (!feed.startedAt && !feed.failure) return badge("starting");
  if (!feed.isLive) return badge("not live", "warn");
  return feed.isPaused ? badge("paused", "accent") : badge("live", "good");
}

/** @param {Child[]} text */
const warning = (...text) => h("p", { class: "warn", role: "status" }, ...text);

/** @param {Feed} feed */
const notices = (feed) => [
  feed.failure &&
    (feed.hasEnded
      ? problem(feed.failure)
      : warning("The watch is interrupted, and will resume by itself. ", feed.failure)),
  feed.interruptedAt > 0 &&
    warning(
      `The watch was interrupted, and resumed at ${formatTimeOfDay(feed.interruptedAt)}. Publications from before then may be missing.`,
    ),
  feed.startedAt > 0 &&
    note(
      plural(feed.count, "publication"),
      feed.skipped > 0 &&
        h("span", { class: "warn" }, `, ${formatNumber(feed.skipped)} skipped as too many or too large`),
      feed.isPaused && `, ${formatNumber(feed.unseen)} new since the pause`,
      feed.entries.length > 0 &&
        feed.entries.length < feed.count &&
        !feed.isPaused &&
        `. The latest ${feed.entries.length} are shown.`,
    ),
];

/**
 * @param {Feed} feed
 * @param {string} topic
 * @param {(entry: Entry) => void} open
 */
const entryTable = (feed, topic, open) =>
  feed.entries.length > 0 &&
  h(
    "div",
    { class: "topic-feed" },
    table({
      rows: feed.entries,
      key: (entry) => String(entry.number),
      columns: [
        { title: "Published", cell: ({ message }) => message.put_time && formatTimeOfDay(message.put_time) },
        isPattern(topic) && { title: "Topic", cell: ({ message }) => nameText(message.topic ?? "") },
        { title: "Body", cell: ({ message }) => bodyPreview(message), kind: "text" },
        {
          title: h("span", { class: "unseen" }, "Actions"),
          cell: (entry) => button("Read", () => open(entry)),
          kind: "actions",
        },
      ],
    }),
  );

/**
 * @param {PageContext} context
 * @param {string} topic
 * @returns {[watch: () => Child, opened: () => Child]} The second shows the publication that the user has chosen to read.
 */
export function watchCard(context, topic) {
  const refusal = whyNot(context, topic);
  if (refusal) return [() => card("Watch", note(refusal)), () => undefined];
  /** @type {Feed | undefined} */
  let feed;
  /** @type {Entry | undefined} */
  let opened;
  let followed = "";

  function restart() {
    feed?.stop();
    if (parameter("watch")) feed = new Feed(context, topic, parameter("selector"));
  }

  function followAddress() {
    const wanted = JSON.stringify([parameter("watch"), parameter("selector")]);
    if (wanted !== followed && !context.signal.aborted) restart();
    followed = wanted;
  }

  /** @param {FormData} data */
  function start(data) {
    followed = "";
    go(withQuery({ watch: "yes", selector: textOf(data, "selector") }), { replace: true });
    followAddress();
  }

  addEventListener("hashchange", followAddress, { signal: context.signal });
  followAddress();

  /** @param {Feed} running */
  const controls = (running) => [
    !running.hasEnded && button(running.isPaused ? "Resume" : "Pause", () => running.togglePause(), { key: "pause" }),
    button("Clear the list", () => running.clear()),
    !running.hasEnded && button("Stop", () => go(withQuery({ watch: "" }), { replace: true })),
  ];

  const watch = () =>
    card(
      "",
      row(h("h2", {}, "Watch"), feed && stateBadge(feed), spacer, feed && controls(feed)),
      form(
        start,
        row(
          input({
            name: "selector",
            class: "grow",
            "aria-label": "Selector",
            placeholder: "A selector, such as amount > 100 (optional)",
            value: parameter("selector"),
          }),
          submit(feed && !feed.hasEnded ? "Apply" : "Start watching"),
        ),
      ),
      feed && [notices(feed), entryTable(feed, topic, (entry) => void (opened = entry))],
      note(
        `A watch shows what is published on ${context.member}, and what other queue managers send for its subscriptions. `,
        !feed && "It takes nothing from subscribers, and never holds up a publisher.",
      ),
    );
  return [watch, () => opened && openedCard(opened, () => void (opened = undefined))];
}

/**
 * @param {Entry} entry
 * @param {() => void} close
 */
const openedCard = ({ number, message }, close) =>
  h(
    "section",
    { class: "card", key: number, tabindex: -1, ref: (element) => element.focus() },
    row(h("h2", {}, "Publication on ", nameText(message.topic ?? "")), spacer, button("Close", close)),
    messageContent(message),
  );
