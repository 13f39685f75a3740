/** @import {Props} from "../../ui/dom.js" */
/** @import {Plot} from "./plot.js" */

/** @type {Record<string, number | undefined>} */
const moves = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -10,
  PageUp: 10,
  Home: -Infinity,
  End: Infinity,
};

/** The time at which a card's charts show their values. The pointer or the keyboard moves it. */
export class Marker {
  /** @type {number | undefined} */
  time;

  /**
   * Returns the point at the marker. There is none in a gap.
   * @param {Plot} plot
   */
  pointIn(plot) {
    const { time } = this;
    return time === undefined ? undefined : plot.points.find(({ start, end }) => start < time && time <= end);
  }

  /**
   * Returns what makes an element, which is as wide as the time axis, a slider for the marker.
   * @param {Plot} plot
   * @returns {Props}
   */
  controls(plot) {
    const last = plot.points.length - 1;
    /** @param {PointerEvent & {currentTarget: HTMLElement}} event */
    const follow = ({ clientX, currentTarget }) => {
      const { left, width } = currentTarget.getBoundingClientRect();
      this.time = plot.start + Math.min((clientX - left) / width, 1) * (plot.end - plot.start);
    };
    return {
      role: "slider",
      tabindex: 0,
      "aria-valuemin": 0,
      "aria-valuemax": last,
      "aria-valuenow": this.#indexIn(plot),
      onpointerdown: follow,
      onpointermove: follow,
      // A finger leaves as soon as it has tapped.
      onpointerleave: (/** @type {PointerEvent} */ event) => event.pointerType === "touch" || (this.time = undefined),
      onfocus: () => (this.time ??= plot.points[last].end),
      onblur: () => (this.time = undefined),
      onkeydown: (event) => {
        const move = moves[event.key];
        if (move === undefined || event.altKey || event.metaKey) return; // With those, an arrow means Back or Forward.
        event.preventDefault();
        this.time = plot.points[Math.max(0, Math.min(this.#indexIn(plot) + move, last))].end;
      },
    };
  }

  /** @param {Plot} plot */
  #indexIn({ points }) {
    const index = points.findIndex(({ end }) => end >= (this.time ?? Infinity));
    return index < 0 ? points.length - 1 : index;
  }
}
