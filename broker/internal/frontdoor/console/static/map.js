import { count, svg } from "./dom.js";

/** @typedef {{name: string, kind: string, state: string, tone: string, className: string}} Place */
/** @typedef {{from: string, to: string, name: string, state: string, tone: string, rate: number, waiting: number}} Way */
/** @typedef {{x: number, y: number}} Point */

/** With more places than this, those that are well are drawn small. */
const roomy = 12;

/** @param {Place[]} places @param {Way[]} ways @param {number} width */
export function drawMap(places, ways, width) {
  const crowded = places.length > roomy, narrow = width < 520;
  const box = { x: narrow ? 54 : 68, y: 30 };
  const height = places.length === 1 ? 110 : places.length === 2 && !narrow ? 170 : Math.min(300 + 22 * places.length, 620);
  const first = places.length === 2 && !narrow ? Math.PI : -Math.PI / 2;
  const points = new Map(places.map((place, i) => {
    const angle = first + 2 * Math.PI * i / places.length, reach = places.length === 1 ? 0 : 1;
    const across = Math.min(width / 2 - box.x - 4, 330);
    return [place.name, { x: width / 2 + reach * across * Math.cos(angle), y: height / 2 + reach * (height / 2 - box.y - 6) * Math.sin(angle) }];
  }));
  const small = new Set(places.filter(place => crowded && !place.state && place.className !== "full").map(place => place.name));
  const sizeOf = (/** @type {string} */ name) => small.has(name) ? { x: 6, y: 6 } : box;
  const drawn = ways.flatMap(way => {
    const from = points.get(way.from), to = points.get(way.to);
    return from && to && from !== to ? [drawWay(way, from, to, sizeOf(way.to))] : [];
  });
  const bottom = Math.max(...[...points.values()].map(point => point.y)) + box.y + 8;
  return svg("svg", { class: "map", viewBox: `0 0 ${width} ${Math.max(bottom, Math.min(height, 170))}`, role: "img", "aria-label": "The map. The tables below say the same." },
    ...drawn.map(way => way.line),
    ...places.toSorted((a, b) => Number(small.has(b.name)) - Number(small.has(a.name)))
      .map(place => drawPlace(place, /** @type {Point} */ (points.get(place.name)), sizeOf(place.name))),
    ...drawn.map(way => way.label));
}

/** @param {Place} place @param {Point} at @param {Point} size Half of each side. */
function drawPlace(place, at, size) {
  const letters = Math.floor(size.x / 4.8), name = place.name.length > letters ? place.name.slice(0, letters - 1) + "…" : place.name;
  const lines = size.y < 10 ? [] : [name, place.kind, place.state].filter(Boolean);
  return svg("g", { class: `${place.className} ${place.tone}`, transform: `translate(${at.x.toFixed(1)} ${at.y.toFixed(1)})` },
    svg("title", {}, [place.name, place.kind, place.state].filter(Boolean).join(", ")),
    svg("rect", { x: -size.x, y: -size.y, width: 2 * size.x, height: 2 * size.y, rx: 10 }),
    ...lines.map((text, i) => svg("text", { class: i === 0 ? "name" : undefined, y: 4.5 + 16 * (i - (lines.length - 1) / 2) }, text)));
}

/**
 * A channel bends to its own right, which keeps it apart from the one that comes back.
 * @param {Way} way @param {Point} from @param {Point} to @param {Point} size Of the box at its end.
 */
function drawWay(way, from, to, size) {
  const length = Math.hypot(to.x - from.x, to.y - from.y), bend = 44 / length;
  const control = { x: (from.x + to.x) / 2 - bend * (to.y - from.y), y: (from.y + to.y) / 2 + bend * (to.x - from.x) };
  const last = { x: to.x - control.x, y: to.y - control.y };
  const inside = Math.min((size.x + 4) / Math.abs(last.x), (size.y + 4) / Math.abs(last.y));
  const tip = { x: to.x - inside * last.x, y: to.y - inside * last.y }, neck = 8 / Math.hypot(last.x, last.y);
  const text = [way.tone === "bad" && way.state.toLowerCase(), way.rate > 0 && `${count(way.rate)}/s`, way.waiting > 0 && `${count(way.waiting)} waiting`].filter(Boolean).join(", ");
  return {
    line: svg("g", { class: `${way.tone} ${way.state === "RUNNING" ? "" : "broken"} ${way.rate > 0 ? "busy" : ""}` },
      svg("title", {}, `${way.name}: ${way.state}`),
      svg("path", { class: "line", d: `M${from.x} ${from.y}Q${control.x} ${control.y} ${tip.x - neck * last.x} ${tip.y - neck * last.y}` }),
      svg("path", { class: "head", d: "M0 0l-11 -5.5v11z", transform: `translate(${tip.x} ${tip.y}) rotate(${Math.atan2(last.y, last.x) * 180 / Math.PI})` })),
    label: text && svg("text", { class: `label ${way.tone}`, x: (from.x + 2 * control.x + to.x) / 4, y: (from.y + 2 * control.y + to.y) / 4 + 4 }, text),
  };
}
