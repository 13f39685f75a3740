/** @import {Schemas} from "./types.js" */

/** Who is logged in, at the queue manager that serves the console. Until somebody is, `qmgr` is blank. */
export const session = {
  /** @type {Schemas["Login"]} */
  login: { user: "", role: "", qmgr: "" },
};

export const isAdmin = () => session.login.role === "admin";

/** A reader may display everything, and change nothing. */
export const isReader = () => session.login.role === "reader";

/** Other users see only the objects to which they have rights. */
export const seesAll = () => isAdmin() || isReader();
