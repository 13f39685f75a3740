import { formatNumber, svg } from "./dom.js";

/** @typedef {{name: string, kind: string, state: string, tone: string, className: string}} MapNode */
/** @typedef {{from: string, to: string, name: string, state: string, tone: string, rate: number, waiting: number}} MapChannel */
/** @typedef {{x: number, y: number}} Point */

/** With more queue managers than this, the healthy ones are drawn small. */
const maxLargeNodes = 12;

/**
 * @param {MapNode[]} nodes
 * @param {MapChannel[]} channels
 * @param {number} width
 */
export function drawMap(nodes, channels, width) {
  const crowded = nodes.length > maxLargeNodes;
  const narrow = width < 520;
  const box = { x: narrow ? 54 : 68, y: 30 };
  const height =
    nodes.length === 1 ? 110 : nodes.length === 2 && !narrow ? 170 : Math.min(300 + 22 * nodes.length, 620);
  const first = nodes.length === 2 && !narrow ? Math.PI : -Math.PI / 2;
  const points = new Map(
    nodes.map((node, i) => {
      const angle = first + (2 * Math.PI * i) / nodes.length;
      const reach = nodes.length === 1 ? 0 : 1;
      const across = Math.min(width / 2 - box.x - 4, 330);
      return [
        node.name,
        {
          x: width / 2 + reach * across * Math.cos(angle),
          y: height / 2 + reach * (height / 2 - box.y - 6) * Math.sin(angle),
        },
      ];
    }),
  );
  const small = new Set(
    nodes.filter((node) => crowded && !node.state && node.className !== "full").map((node) => node.name),
  );
  const sizeOf = (/** @type {string} */ name) => (small.has(name) ? { x: 6, y: 6 } : box);
  const drawn = channels.flatMap((channel) => {
    const from = points.get(channel.from);
    const to = points.get(channel.to);
    return from && to && from !== to ? [drawChannel(channel, from, to, sizeOf(channel.to))] : [];
  });
  const bottom = Math.max(...[...points.values()].map((point) => point.y)) + box.y + 8;
  return svg(
    "svg",
    {
      class: "map",
      viewBox: `0 0 ${width} ${Math.max(bottom, Math.min(height, 170))}`,
      role: "img",
      "aria-label": "The map. The tables below say the same.",
    },
    ...drawn.map((channel) => channel.line),
    ...nodes
      .toSorted((a, b) => Number(small.has(b.name)) - Number(small.has(a.name)))
      .map((node) => drawNode(node, /** @type {Point} */ (points.get(node.name)), sizeOf(node.name))),
    ...drawn.map((channel) => channel.label),
  );
}

/**
 * @param {MapNode} node
 * @param {Point} at
 * @param {Point} size Half of each side.
 */
function drawNode(node, at, size) {
  const letters = Math.floor(size.x / 4.8);
  const name = node.name.length > letters ? node.name.slice(0, letters - 1) + "…" : node.name;
  const lines = size.y < 10 ? [] : [name, node.kind, node.state].filter(Boolean);
  return svg(
    "g",
    { class: `${node.className} ${node.tone}`, transform: `translate(${at.x.toFixed(1)} ${at.y.toFixed(1)})` },
    svg("title", {}, [node.name, node.kind, node.state].filter(Boolean).join(", ")),
    svg("rect", { x: -size.x, y: -size.y, width: 2 * size.x, height: 2 * size.y, rx: 10 }),
    ...lines.map((text, i) =>
      svg("text", { class: i === 0 ? "name" : undefined, y: 4.5 + 16 * (i - (lines.length - 1) / 2) }, text),
    ),
  );
}

/**
 * A channel bends to its own right, which keeps it apart from the one that comes back.
 * @param {MapChannel} channel
 * @param {Point} from
 * @param {Point} to
 * @param {Point} size Of the box at its end.
 */
function drawChannel(channel, from, to, size) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const bend = 44 / length;
  const control = { x: (from.x + to.x) / 2 - bend * (to.y - from.y), y: (from.y + to.y) / 2 + bend * (to.x - from.x) };
  const last = { x: to.x - control.x, y: to.y - control.y };
  const inside = Math.min((size.x + 4) / Math.abs(last.x), (size.y + 4) / Math.abs(last.y));
  const tip = { x: to.x - inside * last.x, y: to.y - inside * last.y };
  const headLength = 8 / Math.hypot(last.x, last.y);
  const text = [
    channel.tone === "bad" && channel.state.toLowerCase(),
    channel.rate > 0 && `${formatNumber(channel.rate)}/s`,
    channel.waiting > 0 && `${formatNumber(channel.waiting)} waiting`,
  ]
    .filter(Boolean)
    .join(", ");
  return {
    line: svg(
      "g",
      { class: `${channel.tone} ${channel.state === "RUNNING" ? "" : "broken"} ${channel.rate > 0 ? "busy" : ""}` },
      svg("title", {}, `${channel.name}: ${channel.state}`),
      svg("path", {
        class: "line",
        d: `M${from.x} ${from.y}Q${control.x} ${control.y} ${tip.x - headLength * last.x} ${tip.y - headLength * last.y}`,
      }),
      svg("path", {
        class: "head",
        d: "M0 0l-11 -5.5v11z",
        transform: `translate(${tip.x} ${tip.y}) rotate(${(Math.atan2(last.y, last.x) * 180) / Math.PI})`,
      }),
    ),
    label:
      text &&
      svg(
        "text",
        {
          class: `label ${channel.tone}`,
          x: (from.x + 2 * control.x + to.x) / 4,
          y: (from.y + 2 * control.y + to.y) / 4 + 4,
        },
        text,
      ),
  };
}
