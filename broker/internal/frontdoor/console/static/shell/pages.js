import { seesAll } from "../api/session.js";
import { channelsPage } from "../pages/channels/page.js";
import { connectionsPage } from "../pages/connections/page.js";
import { deadLettersPage } from "../pages/deadletters/page.js";
import { eventsPage } from "../pages/events/page.js";
import { explainPage } from "../pages/explain/page.js";
import { messagePage } from "../pages/messages/page.js";
import { mqscPage } from "../pages/mqsc/page.js";
import { objectsPage } from "../pages/objects/page.js";
import { membersPage } from "../pages/overview/memberpage.js";
import { overviewPage } from "../pages/overview/page.js";
import { queuesPage } from "../pages/queues/page.js";
import { topicsPage } from "../pages/topics/page.js";

/**
 * @typedef {object} Entry
 * @property {string} path The first segment of its addresses.
 * @property {string} title
 * @property {import("../ui/page.js").Page} open
 * @property {string} [under] The path of the page that stands for it in the menu.
 * @property {boolean} [forAll] It is of use to those who are neither administrators nor readers.
 */

/** @type {Entry[]} */
const pages = [
  { path: "", title: "Overview", open: overviewPage },
  { path: "members", title: "Members", open: membersPage, under: "" },
  { path: "queues", title: "Queues", open: queuesPage, forAll: true },
  { path: "messages", title: "Message", open: messagePage, under: "queues", forAll: true },
  { path: "channels", title: "Channels", open: channelsPage },
  { path: "topics", title: "Topics", open: topicsPage },
  { path: "dead-letters", title: "Dead letters", open: deadLettersPage },
  { path: "connections", title: "Connections", open: connectionsPage },
  { path: "objects", title: "Objects", open: objectsPage },
  { path: "events", title: "Events", open: eventsPage },
  { path: "explain", title: "Route and trace", open: explainPage },
  { path: "mqsc", title: "MQSC", open: mqscPage, forAll: true },
];

/** The pages that this user may open. The first is the home page. */
export const offeredPages = () => pages.filter((page) => page.forAll || seesAll());
