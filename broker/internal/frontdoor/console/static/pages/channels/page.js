import { channelPage } from "./channel.js";
import { channelList } from "./list.js";

/** @type {import("../../ui/page.js").Page} */
export const channelsPage = (context) => (context.names.length > 0 ? channelPage : channelList)(context);
