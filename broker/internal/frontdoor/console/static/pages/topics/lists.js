// The Topics page: one search box over five lists.

import { go, parameter } from "../../ui/address.js";
import { button, form, submit } from "../../ui/actions.js";
import { field, input, textOf } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialogs.js";
import { badge, card, heading, link, note, row, spacer, tabs } from "../../ui/elements.js";
import { formatNumber, formatSize, formatTime } from "../../ui/format.js";
import { PagedList, searchBox } from "../../ui/list.js";
import { createLink } from "../objects/actions.js";
import { definitionLink, isPattern, listURL, matching, topicLink, topicURL } from "./names.js";
import { figuresNote, proxiesCard, proxyColumns, subscriptionColumns } from "./subscriptions.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {Page} from "../../ui/page.js" */

const searchText = () => parameter("search").trim();

/** The server says what a text has to do with each row, since only it knows all the rules of matching. */
const aboutSearch = () => ({ search: "", about: searchText() });

const topicsSearch = () => (isPattern(searchText()) ? { search: "", ...matching(searchText()) } : {});

/**
 * @param {Child} list
 * @param {Child} [explanation]
 */
const listCard = (list, explanation) =>
  card(
    "",
    row(
      searchBox("Search topics", "A topic such as prices/IBM, a pattern such as prices/#, or a part of a name"),
      searchText() && link("Open as a topic", topicURL(searchText())),
    ),
    list,
    explanation,
  );

/** @type {Page} */
function subscriptions(context) {
  /** @type {PagedList<Schemas["Subscription"]>} */
  const list = new PagedList(context, {
    path: "subscriptions",
    field: "subscriptions",
    noun: "subscription",
    query: aboutSearch,
  });
  const proxies = proxiesCard(context, () => ({ about: searchText() }));
  return () => {
    const columns = subscriptionColumns(Boolean(searchText()));
    const rows = list.view({ key: (row) => row.name, columns, ifEmpty: "Nobody subscribes here." });
    return [listCard(rows, Boolean(list.live.value?.total) && figuresNote), proxies()];
  };
}

/** @type {Page} */
function tree(context) {
  /** @type {PagedList<Schemas["Topic"]>} */
  const list = new PagedList(context, {
    path: "topics",
    field: "topics",
    noun: "topic",
    sort: "topic",
    query: topicsSearch,
  });
  return () =>
    listCard(
      list.view({
        key: (row) => row.topic,
        ifEmpty: "No topic has a topic object, a subscription or a retained publication.",
        columns: [
          { title: "Topic", sort: "topic", cell: (row) => topicLink(row.topic) },
          { title: "Retained", sort: "-retained", cell: (row) => row.retained && badge("retained", "accent") },
          {
            title: "Topic object",
            sort: "-object",
            cell: (row) => row.object && definitionLink("topic-objects", row.object),
          },
          { title: "Cluster", sort: "-cluster", cell: (row) => row.cluster },
          {
            title: "Subscriptions",
            sort: "-subscriptions",
            cell: (row) => formatNumber(row.subscriptions),
            kind: "number",
          },
        ],
      }),
    );
}

/** @param {Schemas["Object"]} object */
const restrictions = ({ attributes = {} }) => [
  attributes.publish === "DISABLED" && badge("publishing disabled", "warn"),
  attributes.subscribe === "DISABLED" && badge("subscribing disabled", "warn"),
  attributes.wildcard === "BLOCK" && badge("blocks wildcards"),
];

/** @type {Page} */
function objects(context) {
  /** @type {PagedList<Schemas["Object"]>} */
  const list = new PagedList(context, {
    path: "topic-objects",
    field: "topic_objects",
    noun: "topic object",
    query: aboutSearch,
  });
  const textIn = (/** @type {Schemas["Object"]} */ row, /** @type {string} */ name) =>
    String(row.attributes?.[name] ?? "");
  return () =>
    listCard(
      list.view({
        key: (row) => row.name,
        columns: [
          { title: "Topic object", sort: "name", cell: (row) => definitionLink("topic-objects", row.name) },
          { title: "Topic", sort: "topic_string", cell: (row) => topicLink(textIn(row, "topic_string")) },
          { title: "Restrictions", cell: restrictions },
          { title: "Cluster", sort: "-cluster", cell: (row) => textIn(row, "cluster") },
          {
            title: "Description",
            sort: "description",
            cell: (row) => textIn(row, "description"),
            kind: "text",
            minor: true,
          },
        ],
      }),
      searchText() && note("A search for a topic also finds the topic objects above it, from which it inherits."),
    );
}

/** @type {Page} */
function retained(context) {
  /** @type {PagedList<Schemas["Topic"]>} */
  const list = new PagedList(context, {
    path: "topics",
    field: "topics",
    noun: "retained publication",
    sort: "topic",
    query: () => ({ where: "retained=true", ...topicsSearch() }),
  });
  return () =>
    listCard(
      list.view({
        key: (row) => row.topic,
        ifEmpty: "No publication is retained here.",
        columns: [
          { title: "Topic", sort: "topic", cell: (row) => topicLink(row.topic) },
          { title: "Published", sort: "-retained_at", cell: (row) => row.retained_at && formatTime(row.retained_at) },
          {
            title: "Size",
            sort: "-retained_bytes",
            cell: (row) => row.retained_at && formatSize(row.retained_bytes ?? 0),
            kind: "number",
          },
          {
            title: "Subscriptions",
            sort: "-subscriptions",
            cell: (row) => formatNumber(row.subscriptions),
            kind: "number",
          },
        ],
      }),
    );
}

/** @type {Page} */
function proxies(context) {
  /** @type {PagedList<Schemas["ProxySubscription"]>} */
  const list = new PagedList(context, {
    path: "proxy-subscriptions",
    field: "proxy_subscriptions",
    noun: "proxy subscription",
    sort: "qmgr",
    query: aboutSearch,
  });
  return () =>
    listCard(
      list.view({
        key: (row) => row.name,
        columns: proxyColumns(Boolean(searchText())),
        ifEmpty: "No other queue manager wants publications from here.",
      }),
    );
}

/** @type {[view: string, title: string, open: Page][]} */
const views = [
  ["", "Subscriptions", subscriptions],
  ["tree", "Topic tree", tree],
  ["objects", "Topic objects", objects],
  ["retained", "Retained", retained],
  ["proxies", "Other queue managers", proxies],
];

function askForTopic() {
  const value = searchText();
  openDialog("Publish or watch", (close) =>
    form(
      (data) => {
        close();
        go(topicURL(textOf(data, "topic")));
      },
      field(
        "Topic",
        input({ name: "topic", value, required: true, autofocus: true }),
        "To watch many topics, use wildcards, as in prices/#.",
      ),
      row(submit("Open"), button("Cancel", close)),
    ),
  );
}

/** @type {Page} */
export function listsPage(context) {
  const chosen = views.find(([view]) => view === (context.names[0] ?? "")) ?? views[0];
  const list = chosen[2](context);
  return () => [
    heading(
      "Topics",
      spacer,
      createLink("topic-objects", "New topic object"),
      createLink("subscriptions", "New subscription"),
      button("Publish or watch…", askForTopic, { class: "primary" }),
    ),
    tabs(views.map(([view, title]) => [title, listURL(view, parameter("search")), view === chosen[0]])),
    list(),
  ];
}
