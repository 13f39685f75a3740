/** @param {number} n */
export const formatNumber = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

/** @param {number} count */
export const formatUnlessZero = (count) => count > 0 && formatNumber(count);

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${formatNumber(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function formatSize(bytes) {
  if (bytes < 1024) return plural(bytes, "byte");
  return bytes < 2 ** 20 ? `${formatNumber(bytes / 1024)} KiB` : `${formatNumber(bytes / 2 ** 20)} MiB`;
}

/** @param {number} seconds */
export function formatAge(seconds) {
  if (seconds < 120) return `${Math.max(0, Math.floor(seconds))} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

/**
 * Writes a time as 2026-01-31 23:59:59, in the browser's time zone.
 * @param {string | number} time
 */
export const formatTime = (time) => new Date(time).toLocaleString("sv");

/** @param {string | number} time */
export const formatTimeOfDay = (time) => new Date(time).toLocaleTimeString("sv");
