// Covers secrets while a picture is taken.

/**
 * The style attribute of each element that is covered for a picture.
 * @type {Map<HTMLElement, string | null>}
 */
const covered = new Map();

/** Whether restyle has changed anything. */
let restyled = false;

/** @type {(el: HTMLElement, styles: Record<string, string>) => void} */
function restyle(el, styles) {
  if (!covered.has(el)) covered.set(el, attr(el, 'style'));
  const style = builtin(el, 'style');
  for (const [name, value] of Object.entries(styles)) {
    restyled ||= style.getPropertyValue(name) !== value;
    style.setProperty(name, value, 'important');
  }
}

/**
 * Draws the text of a node as dots, in print too, and a leaf as a black bar.
 * The layout does the covering, so it holds however the page moves or scales.
 * @param {Node} node
 */
function cover(node) {
  let el = node instanceof Element ? node : builtin(node, 'parentNode');
  if (el instanceof ShadowRoot) el = el.host;
  if (!(el instanceof Element)) return;
  const target = /** @type {HTMLElement} */ (climb(el, (e) => tagOf(e) === 'select') ?? el);
  const inner = tagOf(target) === 'select' || isFrame(target) ? [] : childrenOf(target).filter((child) => child instanceof HTMLElement);
  for (const child of inner) {
    const plain = !(child instanceof HTMLSlotElement) && !covered.has(child);
    if (plain && getComputedStyle(child).getPropertyValue('-webkit-text-security') === 'none') {
      restyle(child, { '-webkit-text-security': 'none' });
    }
  }
  restyle(target, { '-webkit-text-security': 'disc', transition: 'none' });
  if (!inner.length) restyle(target, { 'background-color': 'black', filter: 'brightness(0)' });
}

/**
 * The nodes of the texts that drawnTexts last gave.
 * @type {Node[]}
 */
let drawn = [];

/** Lists all that may be drawn as text, now or in print, for the driver to search. */
function drawnTexts() {
  /** @type {string[]} */
  const pieces = [];
  drawn = [];
  /** @type {(node: Node, text: string | null) => void} */
  const add = (node, text) => {
    if (!text?.trim()) return;
    drawn.push(node);
    pieces.push(text);
  };
  /** @type {Node[]} */
  const stack = document.documentElement ? [document.documentElement] : [];
  for (let node; (node = stack.pop()); ) {
    if (node instanceof Text) add(node, node.data);
    if (!(node instanceof Element)) continue;
    if (UNRENDERED.has(tagOf(node)) && getComputedStyle(node).display === 'none') continue;
    if (isField(node)) add(node, node.value);
    for (const name of ['placeholder', 'alt', 'label']) add(node, attr(node, name));
    for (const child of childrenOf(node).reverse()) stack.push(child);
  }
  return { pieces, frames: queryAll('iframe, frame').flatMap((el) => frameIDs.get(el) ?? []) };
}

/**
 * Covers texts, sealed fields, and the frames that could not be searched.
 * @param {number[]} indexes Of the texts.
 * @param {string[]} searched
 * @returns {boolean} Whether any of them was bare.
 */
function coverAll(indexes, searched) {
  restyled = false;
  for (const i of indexes) cover(drawn[i]);
  for (const el of queryAll('input, textarea, iframe, frame')) {
    if (isFrame(el) ? !searched.includes(frameIDs.get(el) ?? '') : isSealed(el)) cover(el);
  }
  return restyled;
}

function uncover() {
  for (const [el, style] of covered) {
    // A content security policy allows this, but not setAttribute.
    builtin(el, 'style').cssText = style ?? '';
    if (style === null && attr(el, 'style') !== null) Element.prototype.removeAttribute.call(el, 'style');
  }
  covered.clear();
  drawn = [];
}
