import { queueList } from "./list.js";
import { queuePage } from "./queue.js";

/** @type {import("../../ui/page.js").Page} */
export const queuesPage = (context) => (context.names.length > 0 ? queuePage : queueList)(context);
