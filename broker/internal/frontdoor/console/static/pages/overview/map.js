// Draws a map of queue managers and channels.

import { h, redraw } from "../../ui/dom.js";
import { curveInColumns, curveInRing, placeLabel } from "./curves.js";
import { layOut, lineHeight } from "./layout.js";
import { textWidth } from "./maptext.js";

/** @import {Curve} from "./curves.js" */
/** @import {Arrow, Graph} from "./graph.js" */
/** @import {Box, PlacedNode} from "./layout.js" */

const headLength = 10;

/** Returns a view of maps that are as wide as their place on the page. */
export function mapView() {
  /** @type {HTMLElement[]} */
  let frames = [];
  const ref = (/** @type {HTMLElement} */ frame) => {
    frames = [frame, ...frames.filter((other) => other.isConnected)];
    redraw();
  };
  return (/** @type {Graph} */ graph) => {
    const width = frames.find((frame) => frame.isConnected)?.clientWidth;
    return h("div", { ref, class: "map-frame" }, Boolean(width) && drawMap(graph, Number(width)));
  };
}

/**
 * @param {Graph} graph
 * @param {number} width
 */
function drawMap({ nodes, arrows }, width) {
  const { placed, height, isRing } = layOut(nodes, width);
  const boxes = new Map(placed.map((box) => [box.node.id, box]));
  const curves = arrows.map((arrow) => {
    const [from, to] = /** @type {Box[]} */ ([boxes.get(arrow.from), boxes.get(arrow.to)]);
    return isRing ? curveInRing(from, to) : curveInColumns(from, to, width / 2);
  });
  /** @type {Box[]} */
  const taken = [...placed];
  return h(
    "svg",
    { class: "map", viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Map" },
    arrows.map((arrow, i) => drawArrow(arrow, curves[i])).reverse(), // Those in trouble are on top.
    placed.map(drawNode),
    arrows.map((arrow, i) => drawLabel(arrow, curves[i], taken, width)),
  );
}

/**
 * @param {string[]} lines
 * @param {Box} box
 * @param {(i: number) => string | false} classOf
 */
const drawLines = (lines, { x, y }, classOf) =>
  lines.map((line, i) => h("text", { class: classOf(i), x, y: y + lineHeight * (i - (lines.length - 1) / 2) }, line));

/** @param {Box} box */
const rectangle = ({ x, y, width, height }) => h("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 8 });

/** @param {PlacedNode} box */
function drawNode(box) {
  const { id, name, details, kind, tone, href } = box.node;
  return h(
    "a",
    { key: id, href, class: `node ${kind} ${tone}`, "aria-label": [name, ...details].join(", ") },
    rectangle(box),
    drawLines([...box.nameLines, ...box.detailLines], box, (i) => i < box.nameLines.length && "qmgr"),
  );
}

/**
 * Tab passes arrows by, since there may be many. The keyboard reaches channels through their tables.
 * @param {Arrow} arrow
 * @param {string} className
 */
const arrowProps = ({ from, to, href, tone }, className) => ({
  key: `${from} ${to}`,
  href,
  tabindex: -1,
  class: `${className} ${tone}`,
});

/**
 * @param {Arrow} arrow
 * @param {Curve} curve
 */
function drawArrow(arrow, [start, control, tip]) {
  const angle = Math.atan2(tip.y - control.y, tip.x - control.x);
  const [x, y] = [tip.x - (headLength - 1) * Math.cos(angle), tip.y - (headLength - 1) * Math.sin(angle)];
  const d = `M${start.x} ${start.y}Q${control.x} ${control.y} ${x} ${y}`;
  return h(
    "a",
    arrowProps(arrow, arrow.isBusy ? "arrow busy" : "arrow"),
    h("title", {}, arrow.title),
    h("path", { class: "target", d }),
    h("path", { class: "line", d }),
    h("path", {
      class: "head",
      d: `M0 0l${-headLength} ${-headLength / 2}v${headLength}z`,
      transform: `translate(${tip.x} ${tip.y}) rotate(${(angle * 180) / Math.PI})`,
    }),
  );
}

/**
 * A label that would cover something is left out.
 * @param {Arrow} arrow
 * @param {Curve} curve
 * @param {Box[]} taken It gains the label's place.
 * @param {number} mapWidth
 */
function drawLabel(arrow, curve, taken, mapWidth) {
  if (arrow.label.length === 0) return undefined;
  const width = Math.max(...arrow.label.map((line) => textWidth(line))) + 10;
  const box = placeLabel(curve, { width, height: arrow.label.length * lineHeight + 2 }, taken, mapWidth);
  if (!box) return undefined;
  taken.push(box);
  return h(
    "a",
    arrowProps(arrow, "label"),
    h("title", {}, arrow.title),
    rectangle(box),
    drawLines(arrow.label, box, () => false),
  );
}
