// A view describes elements, and drawing it changes only what differs from the view before. So clicks, the focus,
// selections, scrolling and typed text all survive a refresh. Elements are made only here, and strings become only text.

/**
 * An element's attributes and handlers. Each handler is followed by a redraw.
 *
 * `key` names a child among its siblings, so that it keeps its element when they move. `ref` is given a new element.
 * With `oninput`, a control always shows its `value` or `checked`. Without, they are set only when the view changes them.
 * @typedef {{
 *   key?: string | number,
 *   ref?: (element: HTMLElement) => void,
 *   onclick?: (event: MouseEvent & {currentTarget: HTMLElement}) => unknown,
 *   oninput?: (event: Event & {currentTarget: HTMLInputElement}) => unknown,
 *   onkeydown?: (event: KeyboardEvent & {currentTarget: HTMLElement}) => unknown,
 *   onsubmit?: (event: SubmitEvent & {currentTarget: HTMLFormElement}) => unknown,
 *   [name: string]: unknown,
 * }} Props
 */
/** @typedef {{tag: string, props: Props, children: Child[]}} View */
/** @typedef {View | string | number | false | null | undefined | Children} Child */
/** @typedef {{length: number, [Symbol.iterator](): Iterator<Child>}} Children An array. JSDoc refuses Child[] here. */

/**
 * @param {string} tag
 * @param {Props} [props]
 * @param {Child[]} children
 * @returns {View}
 */
export const h = (tag, props = {}, ...children) => ({ tag, props, children });

/** @type {WeakMap<Element, Props>} */
const drawnProps = new WeakMap();
/** @type {WeakMap<Element, Map<string, ChildNode>>} */
const drawnChildren = new WeakMap();

/**
 * Yields each child with its identity: its key, or else its place, which an absent sibling does not change.
 * @param {Iterable<Child>} children
 * @returns {Generator<[identity: string, child: View | string]>}
 */
function* identify(children, prefix = "") {
  for (const [i, child] of [...children].entries()) {
    if (!child && child !== 0) continue;
    if (typeof child !== "object") yield [`${prefix}${i}`, String(child)];
    else if (Symbol.iterator in child) yield* identify(child, `${prefix}${i}.`);
    else yield [`${prefix}${child.props.key === undefined ? i : `=${child.props.key}`} ${child.tag}`, child];
  }
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
function drawChildren(parent, children) {
  const before = drawnChildren.get(parent);
  /** @type {Map<string, ChildNode>} */
  const after = new Map();
  for (let [identity, child] of identify(children)) {
    while (after.has(identity)) identity += "+";
    after.set(identity, drawChild(parent, before?.get(identity), child));
  }
  for (const [identity, node] of before ?? []) if (!after.has(identity)) node.remove();
  let next = parent.firstChild;
  for (const node of after.values()) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  drawnChildren.set(parent, after);
}

/**
 * @param {Element} parent
 * @param {ChildNode | undefined} node What was drawn for this child before.
 * @param {View | string} child
 */
function drawChild(parent, node, child) {
  if (typeof child === "string") {
    node ??= document.createTextNode(child);
    if (node.nodeValue !== child) node.nodeValue = child;
    return node;
  }
  const namespace = child.tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = /** @type {HTMLElement} */ (node ?? document.createElementNS(namespace, child.tag));
  drawChildren(element, child.children); // A select needs its options before its value.
  drawProps(element, child.props);
  const { ref } = child.props;
  if (ref && !node) queueMicrotask(() => ref(element));
  return element;
}

/**
 * @param {Element} element
 * @param {Props} props
 */
function drawProps(element, { key: _key, ref: _ref, value, checked, ...props }) {
  const before = drawnProps.get(element) ?? {};
  const now = { ...props, value, checked }; // These two come last, since `type` and `max` limit them.
  for (const [name, wanted] of Object.entries({ ...blank(before), ...now })) {
    if (name === "value" || name === "checked") {
      const shown = props.oninput ? Reflect.get(element, name) : before[name];
      if (wanted !== undefined && String(wanted) !== String(shown)) Reflect.set(element, name, wanted);
    } else if (wanted !== before[name]) {
      drawProp(element, name, wanted);
    }
  }
  drawnProps.set(element, now);
}

/** @param {Props} props */
const blank = (props) => Object.fromEntries(Object.keys(props).map((name) => [name, undefined]));

/**
 * @param {Element} element
 * @param {string} name
 * @param {unknown} value
 */
function drawProp(element, name, value) {
  if (typeof value === "function") {
    Reflect.set(element, name, (/** @type {Event} */ event) => {
      redraw();
      value(event);
    });
  } else if (name.startsWith("on")) {
    Reflect.set(element, name, null);
  } else if (value === undefined || value === null || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : String(value));
  }
}

/** @type {Map<Element, () => Child>} */
const roots = new Map();
let timer = 0;
let pressedAt = -Infinity;

/**
 * Keeps a view drawn in an element, until the returned function is called.
 * @param {Element} root
 * @param {() => Child} view
 */
export function mount(root, view) {
  roots.set(root, view);
  drawChildren(root, [view()]);
  return () => roots.delete(root);
}

/** Draws every view again soon. Call it when state changes other than in a handler, an action or a watch. */
export function redraw() {
  timer ||= setTimeout(() => {
    timer = 0;
    // A click is lost if its target moves between the press and the release.
    if (performance.now() - pressedAt > 2000) drawNow();
  });
}

export function drawNow() {
  const focused = document.activeElement;
  for (const [root, view] of roots) drawChildren(root, [view()]);
  if (focused === document.activeElement || document.activeElement !== document.body) return;
  // Moving an element drops its focus. If it has gone, the keyboard carries on from the page.
  const successor = focused?.isConnected ? focused : document.querySelector("dialog[open], main");
  if (successor instanceof HTMLElement || successor instanceof SVGElement) successor.focus({ preventScroll: true });
}

addEventListener("pointerdown", () => (pressedAt = performance.now()), true);
for (const type of ["pointerup", "pointercancel", "keydown"]) {
  addEventListener(
    type,
    () => {
      pressedAt = -Infinity;
      redraw();
    },
    true,
  );
}
