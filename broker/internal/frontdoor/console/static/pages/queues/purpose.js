// What a queue is for, with links to the pages that go with that.

import { seesAll } from "../../api/session.js";
import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, link } from "../../ui/elements.js";
import { readOnce } from "../../ui/live.js";
import { destination, isTransmission } from "./kinds.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {PageContext} from "../../ui/page.js" */

const backlogPrefix = "SYSTEM.CLUSTER.TRANSMIT.";

/**
 * @param {PageContext} context
 * @param {string} queue
 * @returns {() => Child}
 */
function senders(context, queue) {
  const query = queue.startsWith(backlogPrefix)
    ? { name: queue.slice(backlogPrefix.length) }
    : { where: `attributes.transmission_queue='${queue}'` };
  /** @type {Live<Schemas["ChannelList"]>} */
  const live = context.watch((signal) =>
    context.call("GET", "channels", { query: { ...query, fields: "state", max: 5 }, signal }),
  );
  const sender = (/** @type {Schemas["Channel"]} */ { name, state }) => [
    " ",
    link(name, pageURL(["channels", name])),
    " ",
    state && badge(state.toLowerCase(), state === "RUNNING" ? "good" : state === "INACTIVE" ? "dim" : "warn"),
  ];
  return () => {
    const channels = live.current?.channels;
    return channels && (channels.length > 0 ? ["It is sent by", channels.map(sender)] : "No channel sends it.");
  };
}

/**
 * @param {PageContext} context
 * @returns {(queue: Schemas["Queue"]) => Child}
 */
export function purposeLine(context) {
  /** @type {Live<Schemas["QMgr"]> | false} */
  const qmgr = seesAll() && readOnce(context.signal, (signal) => context.call("GET", "qmgr", { signal }));
  /** @type {(() => Child) | undefined} */
  let sendersView;
  return (queue) => {
    const isForDeadLetters = qmgr && qmgr.value?.attributes.dead_letter_queue === queue.name;
    const leadsTo = destination(queue);
    const parts = [
      String(queue.attributes.description ?? ""),
      leadsTo && ["It leads ", leadsTo, "."],
      queue.type === "model" && "An application that opens it gets a dynamic queue with its attributes.",
      seesAll() && isTransmission(queue) && (sendersView ??= senders(context, queue.name))(),
      isForDeadLetters &&
        link(["See why these dead letters were given up, and retry them."], pageURL(["dead-letters"])),
    ].filter(Boolean);
    return (
      parts.length > 0 &&
      h(
        "div",
        { class: "dim" },
        parts.map((part) => h("p", {}, part)),
      )
    );
  };
}
