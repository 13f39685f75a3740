import { formatNumber, h, svg } from "./dom.js";

/** How many samples a series keeps. At one in two seconds, that is three minutes. */
const maxSamples = 90;

/** The samples that this page has taken of one figure. */
export class Series {
  /** @type {number[]} */
  values = [];
  /** @type {{total: number, at: number} | undefined} */
  #last;

  /** @param {number} value */
  add(value) {
    this.values = [...this.values.slice(1 - maxSamples), value];
  }

  /**
   * Adds the growth of a counter, per second.
   * @param {number} total
   */
  addRate(total) {
    const at = performance.now() / 1000;
    if (this.#last && at - this.#last.at < 0.5) return;
    if (this.#last) this.add(Math.max(total - this.#last.total, 0) / (at - this.#last.at));
    this.#last = { total, at };
  }

  get latest() {
    return this.values.at(-1) ?? 0;
  }
}

/** @typedef {{series: Series, tone: string, label: string}} Line */

/**
 * @param {Line[]} lines
 * @param {number} samples
 * @param {number} top
 * @param {{left: number, right: number, high: number, low: number}} box
 */
const draw = (lines, samples, top, box) =>
  lines.map(({ series, tone }) =>
    svg("polyline", {
      class: tone,
      points: series.values
        .slice(-samples)
        .map(
          (value, i, all) =>
            `${(box.right - ((all.length - 1 - i) * (box.right - box.left)) / (samples - 1)).toFixed(1)},${(box.low - (value / top) * (box.low - box.high)).toFixed(1)}`,
        )
        .join(" "),
    }),
  );

/** @param {Line[]} lines */
const peak = (lines) => Math.max(1, ...lines.flatMap((line) => line.series.values));

/** @param {Line[]} lines */
export const sparkline = (lines) =>
  svg(
    "svg",
    { class: "spark", width: 110, height: 20, "aria-hidden": "true" },
    ...draw(lines, 30, peak(lines), { left: 1, right: 109, high: 2, low: 18 }),
  );

/**
 * @param {Line[]} lines
 * @param {number} width
 */
export function chart(lines, width) {
  const step = 10 ** Math.floor(Math.log10(peak(lines)));
  const top = Math.ceil(peak(lines) / step) * step;
  const box = { left: 54, right: width - 2, high: 10, low: 120 };
  const samples = Math.max(15, ...lines.map((line) => line.series.values.length));
  const legend = lines.map((line) => `${line.label}: ${formatNumber(line.series.latest)}`);
  return h(
    "div",
    {},
    h("div", { class: "row" }, ...lines.map((line, i) => h("span", { class: line.tone }, `━ ${legend[i]}`))),
    svg(
      "svg",
      { class: "chart", viewBox: `0 0 ${width} 142`, role: "img", "aria-label": legend.join(", ") },
      ...[0, 0.5, 1].flatMap((part) => {
        const y = box.low - part * (box.low - box.high);
        return [
          svg("line", { x1: box.left, x2: box.right, y1: y, y2: y }),
          svg("text", { class: "dim", x: box.left - 8, y: y + 4, "text-anchor": "end" }, formatNumber(top * part)),
        ];
      }),
      svg("text", { class: "dim", x: box.left, y: 138 }, `${2 * (samples - 1)} s ago`),
      svg("text", { class: "dim", x: box.right, y: 138, "text-anchor": "end" }, "now"),
      ...draw(lines, samples, top, box),
    ),
  );
}
