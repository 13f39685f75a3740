// Measures and wraps a map's text, which SVG does not do by itself. The fonts are those of overview.css.

const canvas = new OffscreenCanvas(1, 1).getContext("2d");
let family = "";

/**
 * @param {string} text
 * @param {boolean} isName
 */
export function textWidth(text, isName = false) {
  if (!canvas) return 8 * text.length;
  family ||= getComputedStyle(document.body).fontFamily;
  canvas.font = `${isName ? "700 13px" : "600 12px"} ${family}`;
  return canvas.measureText(text).width;
}

/**
 * Breaks a name into lines, after a dot or the like where it can. Nothing is left out, since names may differ anywhere.
 * @param {string} name
 * @param {number} width
 */
export function wrapName(name, width) {
  const fits = (/** @type {string} */ text) => textWidth(text, true) <= width;
  if (fits(name)) return [name];
  const lines = [""];
  for (const part of name.split(/(?<=[./_, ])|(?=\()/)) {
    if (!fits(lines.at(-1) + part)) lines.push("");
    for (const character of part) {
      if (!fits(lines.at(-1) + character)) lines.push("");
      lines[lines.length - 1] += character;
    }
  }
  return lines.filter(Boolean);
}
