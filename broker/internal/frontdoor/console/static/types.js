// The parts of /v1's answers that the console reads. openapi.yaml describes them all.

/** @typedef {{user: string, role: string, qmgr: string}} Login */
/** @typedef {{name: string, type: string, state: string, partner?: string, waiting: number, in_doubt: number, messages: number, last_error?: string}} Channel */
/** @typedef {{name: string, qmid: string, role: string, suspended: boolean, draining: boolean, liveness: string, receivers: {channel: string, connection_name: string}[]}} Member */
/** @typedef {{name: string, role: string, members: Member[], raft?: {leader?: string, quorum: boolean}}} Cluster */
/** @typedef {{name: string, version: string, started: string, local_queues: number, messages: number, channels: Channel[], clusters: Cluster[], drift: string[], replication?: {instances: Instance[]}}} Status */
/** @typedef {{name: string, address: string, role: string, lag: number}} Instance */
/** @typedef {{qmgrs: string[], kind: string, text: string}} Finding */
/** @typedef {{depth: number, consumers: number, producers: number, oldest_age_seconds: number, puts: number, gets: number}} QueueStatus */
/** @typedef {Record<string, string | number | boolean | string[]>} Attributes */
/** @typedef {{name: string, type: string, attributes: Attributes, status?: QueueStatus}} Queue */
/** @typedef {{reason: number, reason_name?: string, cause?: string, queue: string, qmgr: string}} DeadLetter */
/** @typedef {{message_id: string, stored_id: string, text?: string, base64?: string, put_time?: string, topic?: string, redelivered?: boolean, backout_count?: number, properties?: object, dead_letter?: DeadLetter}} Message */
/** @typedef {{messages: Message[], cursor: string}} Page */
/** @typedef {{retried: number, discarded: number, failed: number, causes?: string[], error?: {message: string}}} Tally */
/** @typedef {{topic: string, object?: string, cluster?: string, retained: boolean, subscriptions: number}} Topic */
/** @typedef {{name: string, topic: string, selector?: string, durable: boolean, queue: string, qmgr?: string, depth: number, consumers: number, messages: number}} Subscription */
/** @typedef {{qmgr: string, channel?: string, weight: number, chosen: boolean, removed_by?: string}} Candidate */
/** @typedef {{arrives: boolean, hops: {qmgr: string, address: string, steps: string[], candidates?: Candidate[], error?: string}[]}} Route */
/** @typedef {{time: string, qmgr: string, queue: string, text: string}} TraceEvent */
/** @typedef {{events: TraceEvent[], now: TraceEvent[], searched: {qmgr: string, error?: string}[]}} Trace */

/**
 * What a page is given. Its signal ends when the page is left.
 * @typedef {{main: HTMLElement, name: string, query: URLSearchParams, signal: AbortSignal}} Visit
 */

export {};
