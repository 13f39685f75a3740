// Places a map's nodes: in a ring if they fit, and otherwise in two columns.

import { textWidth, wrapName } from "./maptext.js";

/** @import {MapNode} from "./graph.js" */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {Point & {width: number, height: number}} Box Its point is its centre. */
/** @typedef {Box & {node: MapNode, nameLines: string[], detailLines: string[]}} PlacedNode */
/** @typedef {{placed: PlacedNode[], height: number, isRing: boolean}} Layout */

export const lineHeight = 16;
const margin = 4;
const padding = 8;
export const maxInRing = 10;

/**
 * @param {MapNode[]} nodes
 * @param {number} width
 * @returns {Layout}
 */
export function layOut(nodes, width) {
  const ring = nodes.length <= maxInRing && inRing(nodes, width);
  const crowds = (/** @type {Box} */ a, /** @type {Box} */ b) => a !== b && overlap(a, b, 22);
  return ring && !ring.placed.some((a) => ring.placed.some((b) => crowds(a, b))) ? ring : inColumns(nodes, width);
}

/**
 * @param {Box} a
 * @param {Box} b
 * @param {number} gap
 */
export const overlap = (a, b, gap) =>
  Math.abs(a.x - b.x) < (a.width + b.width) / 2 + gap && Math.abs(a.y - b.y) < (a.height + b.height) / 2 + gap;

/**
 * @param {MapNode} node
 * @param {number} width
 * @returns {PlacedNode}
 */
function sized(node, width) {
  const room = width - 2 * padding;
  const nameLines = wrapName(node.name, room);
  const details = node.details.join(" · ");
  const detailLines = details && textWidth(details) <= room ? [details] : node.details;
  const height = (nameLines.length + detailLines.length) * lineHeight + 2 * padding;
  return { node, nameLines, detailLines, width, height, x: 0, y: 0 };
}

/**
 * Returns a width that suits the longest name.
 * @param {MapNode[]} nodes
 * @param {number} most
 */
const nodeWidth = (nodes, most) =>
  Math.min(most, Math.max(136, ...nodes.map(({ name }) => textWidth(name, true) + 2 * padding + 8)));

/**
 * @param {MapNode[]} nodes
 * @param {number} width
 * @returns {Layout}
 */
function inRing(nodes, width) {
  const isNarrow = width < 520;
  const isColumn = nodes.length === 1 || (isNarrow && nodes.length === 2);
  const each = nodeWidth(nodes, isColumn ? 240 : isNarrow ? 0.31 * width : 190);
  const boxes = nodes.map((node) => sized(node, each));
  // The room for a detail more keeps the map still when a member's state changes.
  const tallest = Math.max(...boxes.map((box) => box.nameLines.length + 2)) * lineHeight + 2 * padding;
  const first = nodes.length === 2 && !isNarrow ? Math.PI : -Math.PI / 2;
  const across = Math.min((width - each) / 2 - margin, nodes.length < 4 ? 250 : 330);
  const down = nodes.length === 1 ? 0 : Math.min(60 + 18 * nodes.length, 210) + (isNarrow ? tallest / 2 : 0);
  const angles = nodes.map((_, i) => first + (2 * Math.PI * i) / nodes.length);
  const heights = angles.map((angle) => down * Math.sin(angle));
  const edge = Math.max(tallest / 2, nodes.length === 2 && !isNarrow ? 60 : 0) + margin;
  const top = Math.min(...heights) - edge;
  return {
    placed: boxes.map((box, i) => ({ ...box, x: width / 2 + across * Math.cos(angles[i]), y: heights[i] - top })),
    height: Math.max(...heights) + edge - top,
    isRing: true,
  };
}

/**
 * @param {MapNode[]} nodes
 * @param {number} width
 * @returns {Layout}
 */
function inColumns(nodes, width) {
  const each = nodeWidth(nodes, Math.min(width / 3, 240));
  const placed = nodes.map((node) => sized(node, each));
  const inset = margin + each / 2;
  const gap = nodes.length > maxInRing ? 6 : 44;
  let top = margin;
  for (let i = 0; i < placed.length; i += 2) {
    const pair = placed.slice(i, i + 2);
    const height = Math.max(...pair.map((box) => box.height));
    pair.forEach((box, side) => Object.assign(box, { x: side ? width - inset : inset, y: top + height / 2 }));
    top += height + gap;
  }
  return { placed, height: top - gap + margin, isRing: false };
}
