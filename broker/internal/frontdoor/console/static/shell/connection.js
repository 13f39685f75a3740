// Says so when the queue manager that serves the console does not answer.

import { messageOf } from "../api/errors.js";
import { h } from "../ui/dom.js";
import { loginWatch } from "./login.js";

export const connectionBanner = () =>
  loginWatch?.error !== undefined && h("p", { id: "errors", role: "alert" }, messageOf(loginWatch.error));
