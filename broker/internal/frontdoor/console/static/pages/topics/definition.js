// The view of one subscription or topic object.

import { path } from "../../api/client.js";
import { h } from "../../ui/dom.js";
import { card, definitionList, heading, nameText, note, spacer, tiles } from "../../ui/elements.js";
import { formatNumber, formatTime } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { attributesCard, objectActions } from "../objects/actions.js";
import { topicLink } from "./names.js";
import { consumersOf, destinationOf, figuresNote, kindBadges, waitingOf } from "./subscriptions.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {PageContext} from "../../ui/page.js" */

/** @param {Schemas["Subscription"]} subscription */
const subscriptionStatus = (subscription) => [
  tiles([
    ["Waiting", waitingOf(subscription)],
    ["Consumers", consumersOf(subscription)],
    ["Delivered", formatNumber(subscription.messages)],
  ]),
  card(
    "",
    definitionList([
      ["Topic", topicLink(subscription.topic)],
      ["Selector", subscription.selector && h("code", {}, subscription.selector)],
      ["Delivers to", destinationOf(subscription)],
      ["Kind", kindBadges(subscription)],
      ["Made by", subscription.type === "API" ? "An application" : "An administrator"],
      ["Created", subscription.created && formatTime(subscription.created)],
      ["Last publication", subscription.last_message && formatTime(subscription.last_message)],
      ["Expires", subscription.expires_at && formatTime(subscription.expires_at)],
    ]),
    figuresNote,
  ),
];

/** @param {Schemas["Object"]} object */
const topicStatus = ({ attributes }) =>
  Boolean(attributes?.topic_string) &&
  card("", definitionList([["Topic", topicLink(String(attributes?.topic_string))]]));

/**
 * @param {PageContext} context
 * @param {"subscriptions" | "topic-objects"} kind
 * @param {string} name
 */
export function definitionPage(context, kind, name) {
  /** @type {Live<Schemas["Subscription"] | Schemas["Object"]>} */
  const live = context.watch((signal) => context.call("GET", path`${kind}/${name}`, { signal }));
  const defined = (/** @type {NonNullable<typeof live.value>} */ object) => ({ attributes: {}, ...object });
  return () => {
    const { current } = live;
    const lastsWithItsConsumer = current && "durable" in current && !current.durable;
    return [
      heading(
        [kind === "subscriptions" ? "Subscription " : "Topic object ", nameText(name)],
        spacer,
        current && !lastsWithItsConsumer && objectActions(context, kind, defined(current)),
      ),
      show(live, (object) => [
        "durable" in object ? subscriptionStatus(object) : topicStatus(object),
        object.attributes
          ? attributesCard(kind, defined(object))
          : note(
              `${context.member} runs an earlier release of Ferry, which gives only these details. Use MQSC for more.`,
            ),
      ]),
    ];
  };
}
