// Topic strings, and the addresses of this folder's views.

import { pageURL } from "../../ui/address.js";
import { link } from "../../ui/elements.js";

/** @param {string} topic */
export const topicURL = (topic) => pageURL(["topics", "topic", topic]);

/** @param {string} topic */
export const topicLink = (topic) => topic && link(topic, topicURL(topic));

/**
 * @param {"subscriptions" | "topic-objects"} kind
 * @param {string} name
 */
export const definitionLink = (kind, name) => link(name, pageURL(["topics", kind, name]));

/** @param {string} text */
export const hasLevelWildcard = (text) => text.split("/").some((level) => level === "#" || level === "+");

/** @param {string} text */
export const isPattern = (text) => hasLevelWildcard(text) || text.includes("*");

/**
 * Returns the options that select the topics which a text stands for, in whichever wildcard scheme it is.
 * @param {string} topic
 */
export const matching = (topic) => ({ topic, by_char: (topic.includes("*") && !hasLevelWildcard(topic)) || undefined });

/**
 * Returns the options that select one topic, even if it has characters that are wildcards in a subscription.
 * @param {string} topic
 */
export const exactly = (topic) => ({ topic: topic.replace(/[*?%]/g, "%$&"), by_char: true });

/**
 * @param {string} view Blank for the subscriptions.
 * @param {string} search
 */
export const listURL = (view, search) => pageURL(view ? ["topics", view] : ["topics"], { search });
