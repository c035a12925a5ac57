// What the driver can call.

const methods = {
  adoptChooser, aim, arm, beginTyping, byFocus, byPoint, byRef, bySelector, checkState, corners, cover, coverSealed,
  deselect, disarm, fill, lift, markup, quiet, readAttribute, readValue, scrollNearest, selectOptions, signs,
  snapshot, takeFocus, uncover, visibleText, fileInput,

  /** @param {number} handle */
  element: (handle) => handles.element(handle),

  /** @param {number} handle */
  seal: (handle) => seal(controlOf(handles.element(handle))),

  /**
   * @param {Element} el
   * @param {string} id The frame inside el.
   */
  adoptFrame(el, id) {
    frameIDs.set(el, id);
    return handles.number(el);
  },

  /** A document that comes back from the history starts with no refs. */
  begin() {
    refs = new Registry();
  },

  /** Timer ids are shared with the page, and count up. */
  clearTimers() {
    const last = setTimeout(() => {});
    for (let id = last; id > Math.max(last - 1e5, 0); id--) clearTimeout(id);
    const lastFrame = requestAnimationFrame(() => {});
    for (let id = lastFrame; id > Math.max(lastFrame - 1e3, 0); id--) cancelAnimationFrame(id);
  },
};

/**
 * @param {keyof typeof methods} method
 * @param {unknown[]} args
 * @returns {Promise<Node | string>} A node as it is, and anything else as JSON.
 */
async function dispatch(method, ...args) {
  labelIndex = null;
  try {
    const value = await Reflect.apply(methods[method], undefined, args);
    return value instanceof Node ? value : JSON.stringify({ value });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return JSON.stringify({ refusal: { code: error.code, message: error.message, passing: error.passing } });
  }
}
