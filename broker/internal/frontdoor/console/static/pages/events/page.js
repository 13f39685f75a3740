import { heading } from "../../ui/elements.js";

/** @type {import("../../ui/page.js").Page} */
export const eventsPage = () => () => heading("events");
