// Shows a session's tab live and, during a take-over, sends it the person's input.

/**
 * The JSON of session.Input.
 * @typedef {object} Input
 * @property {'click' | 'wheel' | 'key' | 'text' | 'tab' | 'dialog'} kind
 * @property {number} [x]
 * @property {number} [y]
 * @property {number} [delta_x]
 * @property {number} [delta_y]
 * @property {string} [key]
 * @property {string} [text]
 * @property {number} [tab]
 * @property {boolean} [accept]
 */

/** The rest between two pictures, in milliseconds. */
const REST = 250;

const KEYS = new Set('Enter Tab Space Backspace Delete ArrowUp ArrowDown ArrowLeft ArrowRight PageUp PageDown Home End'.split(' '));

const byID = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const stage = byID('screen');
const frame = /** @type {HTMLImageElement} */ (byID('frame'));
const headers = { 'X-Requested-With': 'watch' };

async function showFrame() {
  const reply = await fetch(`${stage.dataset.session}/frame`, { headers });
  if (reply.status !== 200) return;
  const old = frame.src;
  frame.src = URL.createObjectURL(await reply.blob());
  await frame.decode().finally(() => URL.revokeObjectURL(old));
  frame.hidden = false;
}

async function watch() {
  for (;;) {
    if (!document.hidden) await showFrame().catch(() => {}); // refresh.js says when Postern is away
    await new Promise((resolve) => setTimeout(resolve, REST));
  }
}

/** Inputs go one at a time, so that they arrive in order. */
let queue = Promise.resolve();

/** @param {Input} input */
function send(input) {
  queue = queue.then(async () => {
    const body = new URLSearchParams({ input: JSON.stringify(input) });
    const problem = await fetch(`${stage.dataset.session}/input`, { method: 'POST', headers, body })
      .then(async (reply) => {
        if (reply.ok) return '';
        const { error } = await reply.json();
        return [error.message, error.hint].filter(Boolean).join('; ');
      })
      .catch(() => 'Postern does not answer');
    byID('refusal').textContent = `Not done: ${problem}.`;
    byID('refusal').hidden = !problem;
  });
}

/**
 * @param {MouseEvent} event
 * @returns {{x: number, y: number}} Where it is in the agent's viewport.
 */
function pointOf(event) {
  const box = frame.getBoundingClientRect();
  const scale = frame.naturalWidth / box.width;
  return { x: (event.clientX - box.left) * scale, y: (event.clientY - box.top) * scale };
}

function followMouse() {
  frame.addEventListener('click', (event) => send({ kind: 'click', ...pointOf(event) }));

  /** @type {{x: number, y: number, delta_x: number, delta_y: number} | null} */
  let turned = null;
  frame.addEventListener('wheel', (event) => {
    event.preventDefault();
    if (!turned) {
      const sum = (turned = { ...pointOf(event), delta_x: 0, delta_y: 0 });
      setTimeout(() => {
        turned = null;
        send({ kind: 'wheel', ...sum });
      }, REST);
    }
    turned.delta_x += event.deltaX;
    turned.delta_y += event.deltaY;
  }, { passive: false });
}

function followKeys() {
  const text = /** @type {HTMLInputElement} */ (byID('text'));
  stage.addEventListener('keydown', (event) => {
    const key = event.key === ' ' ? 'Space' : event.key;
    if (KEYS.has(key) && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      send({ kind: 'key', key: event.shiftKey && key === 'Tab' ? 'Shift+Tab' : key });
    } else if (key === 'Escape' || [...key].length === 1) {
      text.focus(); // where the character lands: text goes whole, so that it can be hidden
    }
  });
  byID('typing').addEventListener('submit', (event) => {
    event.preventDefault();
    send({ kind: 'text', text: text.value });
    text.value = '';
    stage.focus();
  });
}

function followButtons() {
  addEventListener('click', (event) => {
    const { key, tab, accept } = (event.target instanceof Element && event.target.closest('button')?.dataset) || {};
    if (key) send({ kind: 'key', key });
    if (tab) send({ kind: 'tab', tab: Number(tab) });
    if (accept) send({ kind: 'dialog', accept: accept === 'true' });
  });
}

watch();
if (document.getElementById('typing')) {
  followMouse();
  followKeys();
  followButtons();
}

export {};
