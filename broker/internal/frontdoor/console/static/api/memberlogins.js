// A member that does not take this queue manager's word for who the user is wants a login of its own. The console's
// cookie holds no secret to pass on, so the user is asked. Such logins stay in this page's memory and are never stored.

/** @typedef {{user: string, secret: string}} MemberLogin */
/** @typedef {(member: string, wasRefused: boolean) => Promise<MemberLogin | undefined>} Prompt */

/**
 * The value of Ferry-Member-Login for each member that wants one. It is blank until the user has given a login.
 * @type {Map<string, string>}
 */
const logins = new Map();

/**
 * The open prompts, which concurrent requests share.
 * @type {Map<string, Promise<boolean>>}
 */
const asking = new Map();

/**
 * The members whose prompt was cancelled at this address. The page's reads must not open that again.
 * @type {Set<string>}
 */
const declined = new Set();
addEventListener("hashchange", () => declined.clear());

/** @type {Prompt} */
let prompt = async () => undefined;

/** @param {Prompt} ask */
export function setMemberLoginPrompt(ask) {
  prompt = ask;
}

export function forgetMemberLogins() {
  logins.clear();
  declined.clear();
}

/** @param {string} member */
export const lacksMemberLogin = (member) => logins.get(member) === "";

/** Returns a function that says whether the user has given a member another login since this call. */
export function watchMemberLogins() {
  const before = new Map(logins);
  return (/** @type {string} */ member) => Boolean(logins.get(member)) && logins.get(member) !== before.get(member);
}

/** @param {Headers} headers */
export function addMemberLogins(headers) {
  for (const login of logins.values()) if (login) headers.append("Ferry-Member-Login", login);
}

/**
 * Handles a member's demand for a login, and resolves to whether the request should be sent again.
 * @param {string} member
 * @param {"action" | "page" | "background"} purpose Only what the user has asked for opens a prompt.
 */
export async function obtainMemberLogin(member, purpose) {
  const wasRefused = Boolean(logins.get(member));
  logins.set(member, "");
  if (purpose === "background" || (purpose === "page" && declined.has(member))) return false;
  const answer = asking.get(member) ?? ask(member, wasRefused).finally(() => asking.delete(member));
  asking.set(member, answer);
  return answer;
}

/**
 * @param {string} member
 * @param {boolean} wasRefused
 */
async function ask(member, wasRefused) {
  const address = location.hash;
  const given = await prompt(member, wasRefused);
  if (given) {
    const bytes = new TextEncoder().encode(`${given.user}:${given.secret}`);
    logins.set(member, `${member} Basic ${btoa(String.fromCharCode(...bytes))}`);
  } else if (location.hash === address) {
    declined.add(member);
  }
  return Boolean(given);
}
