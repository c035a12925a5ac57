// Fills secrets, and keeps the agent away from the fields that hold them.
//
// Masking by value fails once the value has changed by a letter, so a filled
// field is masked as an element and cannot be edited. The driver refuses such
// actions; the listeners here stop input that arrives after the focus has moved.

/** @type {WeakSet<Element>} */
const sealed = new WeakSet();

/**
 * What was filled into this document, to know a field that the page has swapped in.
 * @type {Set<string>}
 */
const filled = new Set();

/**
 * The rows of one-letter boxes that were filled, each by the element around it.
 * @type {WeakSet<Element>}
 */
const sealedRows = new WeakSet();

/** @param {EventTarget | undefined} el */
function isSealed(el) {
  if (!isField(el)) return false;
  if (el.value === '') sealed.delete(el);
  else if (filled.has(el.value)) sealed.add(el);
  else if (filled.size && el.maxLength === 1 && climb(el, (e) => sealedRows.has(e))) sealed.add(el);
  return sealed.has(el);
}

/** @param {Element} el */
const isSecret = (el) => isField(el) && (el.type === 'password' || isSealed(el));

/** @param {Element} el */
function requireUnsealed(el) {
  if (isSealed(el)) throw new Refusal('secret_not_allowed', 'the field holds a secret, and cannot be edited, selected or copied');
}

/** Keys that neither change nor select. */
const HARMLESS_KEYS = words('Enter Tab Escape Shift');

/** @param {Event} event */
function guardSealed(event) {
  const field = event.composedPath()[0];
  if (!event.isTrusted || !isField(field) || !isSealed(field)) return;
  if (event instanceof KeyboardEvent && HARMLESS_KEYS.has(event.key)) return;
  // Enter submits an input by way of this event.
  if (event instanceof InputEvent && event.inputType === 'insertLineBreak' && field instanceof HTMLInputElement) return;
  if (event.type === 'select') {
    if (field.selectionStart !== field.selectionEnd) field.selectionStart = field.selectionEnd;
    return;
  }
  event.preventDefault();
  if (event.type === 'mousedown') field.focus();
  else event.stopImmediatePropagation();
}

/** @param {Element} field */
function seal(field) {
  sealed.add(field);
  for (const type of ['keydown', 'beforeinput', 'copy', 'cut', 'paste', 'dragstart', 'drop', 'mousedown', 'select']) {
    addEventListener(type, guardSealed, true);
    field.addEventListener(type, guardSealed, true);
  }
}

/**
 * @param {HTMLInputElement} first
 * @param {number} count
 * @returns {HTMLInputElement[]} The one-letter boxes of a code, from first on.
 */
function rowOfBoxes(first, count) {
  for (let row = parentOf(first); row; row = parentOf(row)) {
    const boxes = /** @type {HTMLInputElement[]} */ (queryAll('input[maxlength="1"]', row).filter(isVisible));
    const rest = boxes.slice(boxes.indexOf(first));
    if (rest.length >= count) {
      sealedRows.add(row);
      return rest.slice(0, count);
    }
  }
  throw new Refusal('invalid_request', 'the field takes one character, and too few boxes follow it');
}

/**
 * Puts a value into a field. The checks and the write are one step, and the
 * write names the element, so no change of focus or document comes between.
 * @param {{handle: number, value: string, origin: string, password: boolean}} options
 */
async function fill({ handle, value, origin, password }) {
  const first = controlOf(handles.element(handle));
  /**
   * @param {Element} field
   * @returns {asserts field is HTMLInputElement}
   */
  function check(field) {
    if (self.origin !== origin || field.ownerDocument !== document) {
      throw new Refusal('secret_not_allowed', `the field is not in a frame of ${origin}`);
    }
    if (!field.isConnected) throw new Refusal('stale_ref', 'the field is no longer in the page');
    if (!(field instanceof HTMLInputElement) || !TEXT_TYPES.has(field.type)) {
      throw new Refusal('secret_not_allowed', 'a secret goes only into a one-line text field');
    }
    if (password && field.type !== 'password') throw new Refusal('secret_not_allowed', 'a password goes only into a password field');
  }
  check(first);
  requireVisible(first);
  requireEnabled(first);

  const parts = first.maxLength === 1 ? [...value] : [value];
  const fields = parts.length > 1 ? rowOfBoxes(first, parts.length) : [first];
  if (first.maxLength > 1 && value.length > first.maxLength) throw new Refusal('invalid_request', 'the secret is longer than the field allows');
  for (const [i, field] of fields.entries()) {
    // The page's handlers run here, and some only now make the field writable.
    field.focus();
    check(field);
    if (field.readOnly) throw new Refusal('timeout', 'the field is read-only', true);
    filled.add(value);
    field.value = parts[i];
    seal(field);
    announceChange(field);
    // A framework takes in one box before the next one changes.
    if (fields.length > 1) await nextFrame();
  }
}

/**
 * The style attribute of each element that is covered for a picture.
 * @type {Map<HTMLElement, string | null>}
 */
const covered = new Map();

/** @type {(el: HTMLElement, styles: Record<string, string>) => void} */
function restyle(el, styles) {
  if (!covered.has(el)) covered.set(el, attr(el, 'style'));
  for (const [name, value] of Object.entries(styles)) builtin(el, 'style').setProperty(name, value, 'important');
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
  const inner = tagOf(target) === 'select' ? [] : childrenOf(target).filter((child) => child instanceof HTMLElement);
  for (const child of inner) {
    const plain = !(child instanceof HTMLSlotElement) && !covered.has(child);
    if (plain && getComputedStyle(child).getPropertyValue('-webkit-text-security') === 'none') {
      restyle(child, { '-webkit-text-security': 'none' });
    }
  }
  restyle(target, { '-webkit-text-security': 'disc', transition: 'none' });
  if (!inner.length) restyle(target, { 'background-color': 'black', filter: 'brightness(0)' });
}

/** @returns {number} How many sealed fields were not covered yet. */
function coverSealed() {
  const bare = queryAll('input, textarea').filter((el) => isSealed(el) && !is(el, '[style*="brightness(0)"]'));
  bare.forEach(cover);
  return bare.length;
}

function uncover() {
  for (const [el, style] of covered) {
    // A content security policy allows this, but not setAttribute.
    builtin(el, 'style').cssText = style ?? '';
    if (style === null && attr(el, 'style') !== null) Element.prototype.removeAttribute.call(el, 'style');
  }
  covered.clear();
}
