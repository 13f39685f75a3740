import { connectionPage } from "./connection.js";
import { connectionList } from "./list.js";

/** @type {import("../../ui/page.js").Page} */
export const connectionsPage = (context) => (context.names.length > 0 ? connectionPage : connectionList)(context);
