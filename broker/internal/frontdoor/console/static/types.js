// The API's types. `make lint-console` generates them from openapi.yaml.

/** @typedef {import("../openapi.js").components["schemas"]} Schemas */
/** @typedef {Schemas["Login"]} Login */
/** @typedef {Schemas["ChannelStatus"]} Channel */
/** @typedef {Schemas["Member"]} Member */
/** @typedef {Schemas["Cluster"]} Cluster */
/** @typedef {Schemas["Status"]} Status */
/** @typedef {Schemas["Instance"]} Instance */
/** @typedef {Schemas["Diagnosis"]} Diagnosis */
/** @typedef {Schemas["Queue"]} Queue */
/** @typedef {Schemas["Message"]} Message */
/** @typedef {Schemas["Page"]} Page */
/** @typedef {Schemas["DeadLetterTally"]} DeadLetterTally */
/** @typedef {Schemas["MQSCResult"]} MQSCResult */
/** @typedef {Schemas["Topic"]} Topic */
/** @typedef {Schemas["Subscription"]} Subscription */
/** @typedef {Schemas["Route"]} Route */
/** @typedef {Schemas["TraceEvent"]} TraceEvent */
/** @typedef {Schemas["Trace"]} Trace */

/**
 * What a page is given. Its signal aborts when the user leaves the page.
 * @typedef {{main: HTMLElement, name: string, query: URLSearchParams, signal: AbortSignal}} PageContext
 */

export {};
