// The course of a map's arrows, and the places of their labels.

import { overlap } from "./layout.js";

/** @import {Box, Point} from "./layout.js" */
/** @typedef {[start: Point, control: Point, end: Point]} Curve */

/**
 * An arrow in a ring bends to its own right, which keeps it apart from the one that comes back.
 * @param {Box} from
 * @param {Box} to
 * @returns {Curve}
 */
export function curveInRing(from, to) {
  const bend = 44 / Math.hypot(to.x - from.x, to.y - from.y);
  const control = { x: (from.x + to.x) / 2 - bend * (to.y - from.y), y: (from.y + to.y) / 2 + bend * (to.x - from.x) };
  return [edgeTowards(from, control), control, edgeTowards(to, control)];
}

/**
 * @param {Box} box
 * @param {Point} point
 */
function edgeTowards(box, point) {
  const [dx, dy] = [point.x - box.x, point.y - box.y];
  const share = Math.min((box.width / 2 + 3) / Math.abs(dx), (box.height / 2 + 3) / Math.abs(dy));
  return { x: box.x + share * dx, y: box.y + share * dy };
}

/**
 * An arrow stays between the columns. It leaves above the middle of a node, and arrives below.
 * @param {Box} from
 * @param {Box} to
 * @param {number} middle
 * @returns {Curve}
 */
export function curveInColumns(from, to, middle) {
  const inner = (/** @type {Box} */ box) => box.x + Math.sign(middle - box.x) * (box.width / 2 + 3);
  const [start, end] = [
    { x: inner(from), y: from.y - 7 },
    { x: inner(to), y: to.y + 7 },
  ];
  const reach = Math.min(1.6, 0.5 + Math.abs(to.y - from.y) / 400);
  return from.x === to.x
    ? [start, { x: start.x + reach * (middle - start.x), y: (start.y + end.y) / 2 }, end]
    : [start, { x: middle, y: end.y }, end];
}

/**
 * @param {Curve} curve
 * @param {number} t From 0 at the start to 1 at the end.
 */
function pointOn([start, control, end], t) {
  const mix = (/** @type {"x" | "y"} */ axis) =>
    (1 - t) ** 2 * start[axis] + 2 * t * (1 - t) * control[axis] + t ** 2 * end[axis];
  return { x: mix("x"), y: mix("y") };
}

/**
 * Finds a place on a curve where a label covers nothing, if there is one.
 * @param {Curve} curve
 * @param {{width: number, height: number}} size
 * @param {Box[]} taken
 * @param {number} mapWidth
 * @returns {Box | undefined}
 */
export const placeLabel = (curve, size, taken, mapWidth) =>
  [0.5, 0.6, 0.4, 0.7, 0.3, 0.8, 0.2]
    .map((t) => pointOn(curve, t))
    .map(({ x, y }) => ({ ...size, x: Math.min(Math.max(x, size.width / 2), mapWidth - size.width / 2), y }))
    .find((box) => !taken.some((other) => overlap(box, other, 2)));
