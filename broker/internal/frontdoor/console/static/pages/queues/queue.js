// One queue's page.

import { path } from "../../api/client.js";
import { isReader, seesAll } from "../../api/session.js";
import { parameter, pageURL } from "../../ui/address.js";
import { heading, nameText, spacer, tabs, tiles } from "../../ui/elements.js";
import { formatNumber } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { recentEvents } from "../events/recent.js";
import { historyCharts } from "../history/charts.js";
import { messageBrowser } from "../messages/browser.js";
import { putForm } from "../messages/put.js";
import { attributesCard, objectActions } from "../objects/actions.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {Live} from "../../ui/live.js" */

/** @type {import("../../ui/page.js").Page} */
export function queuePage(context) {
  const [name] = context.names;
  /** @type {Live<Schemas["Queue"]>} */
  const live = context.watch((signal) => context.call("GET", path`queues/${name}`, { signal }));
  /** @type {[id: string, title: string, open: () => (queue: Schemas["Queue"]) => Child][]} */
  const views = [
    ["", "Messages", () => messageBrowser(context, name)],
    ["put", "Put", () => putForm(context, { queue: name })],
    ["charts", "Charts", () => historyCharts(context, { queue: name })],
    ["attributes", "Attributes", () => (queue) => attributesCard("queues", queue)],
    ["events", "Events", () => recentEvents(context, { object: name })],
  ];
  const offered = views.filter(([id]) => !(id === "put" && isReader()) && !(id === "events" && !seesAll()));
  /** @type {Map<string, (queue: Schemas["Queue"]) => Child>} */
  const opened = new Map();
  return () => {
    const [id, , open] = offered.find(([id]) => id === parameter("tab")) ?? offered[0];
    const view = opened.get(id) ?? open();
    opened.set(id, view);
    return [
      heading(nameText(name), spacer, live.value && objectActions(context, "queues", live.value)),
      show(live, ({ status }) => status && tiles([["Depth", formatNumber(status.depth)]])),
      tabs(offered.map(([tab, title]) => [title, pageURL(["queues", name], { tab }), tab === id])),
      live.value && view(live.value),
    ];
  };
}
