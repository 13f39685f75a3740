// Indents JSON and XML. Only blanks that carry no data change: every other character is copied, never parsed and
// written again. Each function takes time in proportion to its text, and returns nothing if that is malformed.

/** Deeper levels are indented no further, which keeps the result in proportion to the text. */
const lineStarts = Array.from({ length: 21 }, (_, depth) => `\n${"  ".repeat(depth)}`);

/** @param {number} depth */
const newLine = (depth) => lineStarts[Math.min(depth, lineStarts.length - 1)];

/** @param {string} text */
export function indentJSON(text) {
  try {
    JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch {
    return undefined;
  }
  const parts = [];
  let depth = 0;
  let previous = "";
  for (const token of jsonTokens(text)) {
    const [opened, closes] = [previous === "{" || previous === "[", token === "}" || token === "]"];
    depth += Number(opened) - Number(closes);
    if (opened !== closes || previous === ",") parts.push(newLine(depth));
    parts.push(token === ":" ? ": " : token);
    previous = token;
  }
  return parts.join("");
}

/** @param {string} text It is valid JSON. */
function* jsonTokens(text) {
  const next = /["{}[\],:]|[^\s"{}[\],:]+/g;
  for (let found; (found = next.exec(text));) {
    if (found[0] === '"') {
      let end = next.lastIndex;
      while (text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
      next.lastIndex = end + 1;
    }
    yield text.slice(found.index, next.lastIndex);
  }
}

/**
 * @typedef {object} XMLToken
 * @property {"open" | "close" | "empty" | "text" | "blank" | "other"} kind
 * @property {number} start
 * @property {number} end
 * @property {number} [copiedTo] For an element whose blanks may be data, the index of its closing tag.
 */

/** @param {string} text */
export function indentXML(text) {
  const tokens = xmlTokens(text);
  if (!tokens || !pairTags(text, tokens)) return undefined;
  const parts = [];
  for (let i = 0, depth = 0; i < tokens.length; i++) {
    const { kind, start, copiedTo } = tokens[i];
    if (kind === "blank") continue;
    if (kind === "close") depth--;
    i = copiedTo ?? i;
    parts.push(newLine(depth), text.slice(start, tokens[i].end));
    if (kind === "open" && !copiedTo) depth++;
  }
  return parts.slice(1).join("");
}

/**
 * Reports whether the tags make one tree. It marks the elements that have text, no element, or xml:space, to be copied.
 * @param {string} text
 * @param {XMLToken[]} tokens
 */
function pairTags(text, tokens) {
  /** @type {{token: XMLToken, name: string, keepsBlanks: boolean, hasElements: boolean}[]} */
  const open = [];
  let roots = 0;
  for (const [i, token] of tokens.entries()) {
    const [parent, source] = [open.at(-1), text.slice(token.start, token.end)];
    const name = /^<\/?([^\s/>]+)/.exec(source)?.[1] ?? "";
    switch (token.kind) {
      case "text":
        if (!parent) return false;
        parent.keepsBlanks = true;
        break;
      case "close":
        if (parent?.name !== name) return false;
        if (parent.keepsBlanks || !parent.hasElements) parent.token.copiedTo = i;
        open.pop();
        break;
      case "open":
      case "empty":
        if (parent) parent.hasElements = true;
        else roots++;
        if (token.kind === "empty") break;
        open.push({ token, name, keepsBlanks: source.includes("xml:space"), hasElements: false });
    }
  }
  return roots === 1 && open.length === 0;
}

/** @param {string} text */
function xmlTokens(text) {
  const tokens = [];
  for (let start = text.startsWith("\uFEFF") ? 1 : 0; start < text.length;) {
    const token = xmlTokenAt(text, start);
    if (token.end <= start) return undefined;
    tokens.push(token);
    start = token.end;
  }
  return tokens;
}

/**
 * The token's end is 0 if it is malformed.
 * @param {string} text
 * @param {number} start
 * @returns {XMLToken}
 */
function xmlTokenAt(text, start) {
  if (text[start] !== "<") {
    const end = endOf(text, "<", start) - 1;
    const run = end < 0 ? text.slice(start) : text.slice(start, end);
    return { kind: /[^ \t\r\n]/.test(run) ? "text" : "blank", start, end: start + run.length };
  }
  if (text.startsWith("<![CDATA[", start)) return { kind: "text", start, end: endOf(text, "]]>", start) };
  if (text.startsWith("<!--", start)) return { kind: "other", start, end: endOf(text, "-->", start + 4) };
  if (text.startsWith("<?", start)) return { kind: "other", start, end: endOf(text, "?>", start) };
  const end = endOfTag(text, start);
  if (text[start + 1] === "!") return { kind: "other", start, end };
  if (text[start + 1] === "/") return { kind: "close", start, end };
  return { kind: text[end - 2] === "/" ? "empty" : "open", start, end };
}

/**
 * Returns the index after the next mark, or 0.
 * @param {string} text
 * @param {string} mark
 * @param {number} from
 */
function endOf(text, mark, from) {
  const at = text.indexOf(mark, from);
  return at < 0 ? 0 : at + mark.length;
}

/**
 * Skips quoted values, and the declarations and comments within a DOCTYPE.
 * @param {string} text
 * @param {number} start
 */
function endOfTag(text, start) {
  for (let i = start + 1, depth = 1; 0 < i && i < text.length;) {
    const character = text[i++];
    if (character === '"' || character === "'") i = endOf(text, character, i);
    else if (character === ">" && --depth === 0) return i;
    else if (character === "<" && text[start + 1] !== "!") return 0;
    else if (character === "<" && text.startsWith("!--", i)) i = endOf(text, "-->", i);
    else if (character === "<") depth++;
  }
  return 0;
}
