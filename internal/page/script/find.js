// Finds an element and says what acting on it would mean.

/** The most characters of a field that the driver searches for secrets. */
const MAX_VALUE = 1 << 20;

/** @param {Element} el */
function isSubmitter(el) {
  if (!(el instanceof HTMLButtonElement || el instanceof HTMLInputElement)) return false;
  return el.form !== null && (el.type === 'submit' || el.type === 'image');
}

/**
 * @param {Element} el
 * @returns {Element} The control that el labels, or else el.
 */
function controlOf(el) {
  if (isField(el) || el instanceof HTMLSelectElement) return el;
  const label = climb(el, (e) => e instanceof HTMLLabelElement);
  return (label instanceof HTMLLabelElement && label.control) || el;
}

/**
 * @param {Element} el
 * @returns {boolean} Whether a click on el can submit a form. It reaches the
 *   elements around el, and may land on any inside it.
 */
function canSubmit(el) {
  /** @param {Element} e */
  const submits = (e) => isSubmitter(e) || (e instanceof HTMLLabelElement && !!e.control && isSubmitter(e.control));
  if (climb(el, submits)) return true;
  return tagOf(el) !== 'body' && queryAll('button, input, label', el).some(submits);
}

/** @param {Element} el */
function describe(el) {
  // A click on the icon in a button is a click on the button.
  const control = controlOf(el);
  const actor = isField(control) ? control : (climb(control, (e) => CONTROLS.has(roleOf(e))) ?? control);
  const role = roleOf(actor);
  const link = climb(el, (e) => e instanceof HTMLAnchorElement || e instanceof HTMLAreaElement);
  const field = isField(control) ? control : null;
  const inForm = control instanceof HTMLInputElement || control instanceof HTMLSelectElement ? control.form !== null : false;
  const wordless = field || isEditable(el) || tagOf(el) === 'body' || tagOf(el) === 'html';
  return {
    handle: handles.number(el),
    role: role || 'generic',
    name: nameOf(actor, role) || (wordless ? '' : squash(contentName(actor))),
    tag: tagOf(el),
    type: field?.type ?? (control instanceof HTMLButtonElement ? control.type : ''),
    autocomplete: cut(field?.autocomplete ?? '', 100),
    origin: self.origin,
    href: cut(/** @type {HTMLAnchorElement | null} */ (link)?.href ?? '', 1 << 16),
    minLength: Math.max(field?.minLength ?? 0, 0),
    maxLength: Math.max(field?.maxLength ?? 0, 0),
    submits: canSubmit(el),
    submitsOnEnter: inForm || climb(el, isSubmitter) !== null,
    editable: isEditable(control),
    sealed: isSealed(control),
    value: cut(field?.value ?? (isEditable(el) ? (editingHost(el).textContent ?? '') : ''), MAX_VALUE),
    frame: frameIDs.get(el) ?? '',
  };
}

/** @param {number} ref */
const byRef = (ref) => describe(refs.element(ref));

const byFocus = () => describe(focusedElement());

/** @param {Point} point */
function byPoint(point) {
  const el = elementAt(point);
  if (!el) throw new Refusal('invalid_request', 'the point is outside the viewport');
  if (!frameIDs.has(el)) return { ...describe(el), point };
  const { x, y, scaleX, scaleY } = viewportOf(el);
  return { ...describe(el), point: { x: (point.x - x) / scaleX, y: (point.y - y) / scaleY } };
}

/**
 * @param {{selector: string, audit: boolean}} options With audit, the result has
 *   the attribute values that the selector could spell out, for the driver to judge.
 */
function bySelector({ selector, audit }) {
  const all = matchesOf(selector);
  const visible = all.filter(isVisible);
  const best = visible.length ? visible : all;
  return {
    count: all.length,
    visible: visible.length,
    first: best.length === 1 ? describe(best[0]) : null,
    probed: audit ? probedValues(selector) : '',
  };
}

/** @param {string} selector */
function matchesOf(selector) {
  try {
    return queryAll(selector);
  } catch {
    throw new Refusal('invalid_request', 'the target is neither a ref nor a CSS selector');
  }
}

/**
 * Whether `[value^="a"]` matches tells the first letter of a value, and so on to
 * the last. This returns the values that a selector tests in part.
 * @param {string} selector
 */
function probedValues(selector) {
  // Parsed and printed again, the selector has no comments or needless escapes.
  const sheet = new CSSStyleSheet();
  sheet.insertRule(':not(*) {}');
  const rule = /** @type {CSSStyleRule} */ (sheet.cssRules[0]);
  rule.selectorText = selector;
  if (rule.selectorText === ':not(*)') throw new Refusal('invalid_request', 'the target is not a CSS selector');
  const canonical = rule.selectorText.toLowerCase();
  if (!canonical.includes('=')) return '';

  let values = '';
  for (const el of queryAll('*')) {
    for (const { name, localName, value } of builtin(el, 'attributes')) {
      const key = CSS.escape(localName).toLowerCase();
      const inPart = [...'^$*~|'].some((operator) => canonical.includes(`${key}${operator}=`));
      if ((inPart || canonical.includes(`${key}=`)) && attributeOf(el, name) !== value) {
        throw new Refusal('secret_not_allowed', 'the selector tests an attribute that holds a secret; use a ref');
      }
      if (inPart) values += `${value}\n`;
    }
  }
  return values;
}
