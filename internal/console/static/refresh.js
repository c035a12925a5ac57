// Keeps a page up to date. It fetches the page again and swaps the parts marked
// data-live, so all markup comes from the server's templates.

/** How long buttons that have just moved ignore a click, in milliseconds. */
const STEADY = 800;

/** The markup that the server last gave for each live part, by its id. */
const served = new Map(liveParts(document).map((part) => [part.id, part.innerHTML]));

const settings = /** @type {HTMLElement | null} */ (document.querySelector('.top'))?.dataset ?? {};

/** @param {Document} page */
function liveParts(page) {
  return [...page.querySelectorAll('[data-live]')];
}

/**
 * Unlike fetch, this parses a page with no string passing through a script, which
 * the content security policy forbids.
 * @returns {Promise<XMLHttpRequest>}
 */
function fetchPage() {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open('GET', location.href);
    request.setRequestHeader('X-Requested-With', 'refresh');
    request.responseType = 'document';
    request.timeout = 20_000;
    request.onloadend = () => resolve(request);
    request.send();
  });
}

/** @param {Element} fresh */
function swap(fresh) {
  const part = document.getElementById(fresh.id);
  if (!part || served.get(fresh.id) === fresh.innerHTML) return;
  served.set(fresh.id, fresh.innerHTML);
  const focused = part.contains(document.activeElement) && document.activeElement?.id;
  part.replaceChildren(...fresh.childNodes);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  if (part.hasAttribute('data-steady')) steady(part);
}

/**
 * An agent can withdraw one request so that another slides under the pointer.
 * @param {Element} part
 */
function steady(part) {
  for (const button of part.querySelectorAll('.button')) {
    button.setAttribute('aria-disabled', 'true');
    setTimeout(() => button.removeAttribute('aria-disabled'), STEADY);
  }
}

addEventListener('click', (event) => {
  if (event.target instanceof Element && event.target.closest('[aria-disabled]')) event.preventDefault();
});

async function refresh() {
  const { status, response } = await fetchPage();
  const page = response instanceof Document && status === 200 ? response : null;
  const state = page?.querySelector('.top')?.getAttribute('data-state') ?? undefined;
  if (status === 401 || status === 404 || (page && state !== settings.state)) return location.reload();
  document.getElementById('stale')?.toggleAttribute('hidden', page !== null);
  if (page) liveParts(page).forEach(swap);
  tellTimes();
  later();
}

function later() {
  const every = Number(settings.refresh);
  if (every) setTimeout(refresh, document.hidden ? 5 * every : every);
}

/** @param {number} seconds From now; negative for the past. */
function relative(seconds) {
  const size = Math.abs(seconds);
  if (size >= 24 * 3600) return null;
  if (seconds <= 0 && size < 5) return 'just now';
  const text = size < 60 ? `${size} s` : size < 3600 ? `${Math.floor(size / 60)} min` : `${Math.floor(size / 3600)} h`;
  return seconds > 0 ? `in ${text}` : `${text} ago`;
}

function tellTimes() {
  for (const time of document.querySelectorAll('time')) {
    const text = time.hasAttribute('data-relative') && relative(Math.round((Date.parse(time.dateTime) - Date.now()) / 1000));
    if (text && text !== time.textContent) time.textContent = text;
  }
}

tellTimes();
setInterval(tellTimes, 1000);
later();

export {};
