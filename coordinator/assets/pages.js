// Keeps live pages up to date, adds keys, and scrolls logs. Every page works without it.

const RETRY_SECONDS = 5;

/**
 * What tells a node from its siblings across updates. Nodes alike in this are paired in order.
 * @param {Node} node
 * @returns {string}
 */
function keyOf(node) {
  const key = node instanceof Element ? node.id || node.getAttribute("data-key") : null;
  return `${node.nodeName} ${key ?? ""}`;
}

/**
 * Makes `shown` like `wanted` in place. What is in both is never moved or replaced, so it keeps its
 * focus, its scroll position and what has been typed into it.
 * @param {Node} shown
 * @param {Node} wanted
 * @returns {void}
 */
function update(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (!(shown instanceof Element && wanted instanceof Element)) {
    shown.nodeValue = wanted.nodeValue;
    return;
  }
  // Whether a <details> is open is the reader's choice.
  for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  /** @type {Map<string, Element[]>} */
  const spare = new Map();
  for (const child of shown.children) {
    const alike = spare.get(keyOf(child)) ?? [];
    spare.set(keyOf(child), alike);
    alike.push(child);
  }
  const pairs = [...wanted.childNodes].map((child) => ({ child, old: spare.get(keyOf(child))?.shift() }));
  [...spare.values()].flat().forEach((gone) => gone.remove());
  let place = shown.firstChild;
  for (const { child, old } of pairs) {
    while (old && place instanceof Text) place = dropText(place);
    const kept = old ?? (child instanceof Text && place instanceof Text ? place : null);
    if (kept) update(kept, child);
    if (kept && kept === place) place = kept.nextSibling;
    else shown.insertBefore(kept ?? child, place);
  }
  while (place instanceof Text) place = dropText(place);
}

/**
 * @param {Text} text
 * @returns {ChildNode | null} What came after it.
 */
function dropText(text) {
  const next = text.nextSibling;
  text.remove();
  return next;
}

/**
 * Fetches the page again for as long as it says how often to.
 * @param {HTMLElement} main
 * @param {HTMLElement} status
 * @returns {Promise<void>}
 */
async function follow(main, status) {
  let isReachable = true;
  while (main.dataset.refresh) {
    const state = isReachable ? "Live" : "Cannot update; trying again";
    if (status.textContent !== state) status.textContent = state;
    status.className = isReachable ? "live" : "badge flake";
    const seconds = isReachable ? Number(main.dataset.refresh) : RETRY_SECONDS;
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (document.hidden) continue;
    try {
      const source = main.dataset.source ?? location.href;
      const response = await fetch(source, { redirect: "manual", signal: AbortSignal.timeout(60_000) });
      // The token has been revoked.
      if (response.type === "opaqueredirect") return location.reload();
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const wanted = response.ok ? page.querySelector("main") : null;
      isReachable = wanted !== null;
      if (wanted) {
        update(main, wanted);
        document.title = page.title;
      }
    } catch {
      isReachable = false;
    }
  }
  status.textContent = status.className = "";
}

/** @type {Record<string, [number, number] | undefined>} */
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/**
 * The next link of a table in a direction, past cells that have none.
 * @param {HTMLTableCellElement} from
 * @param {[number, number]} step Rows down and columns right.
 * @returns {HTMLElement | null}
 */
function neighbour(from, step) {
  const row = (from.closest("tr")?.rowIndex ?? 0) + step[0];
  const cell = from.closest("table")?.rows[row]?.cells[from.cellIndex + step[1]];
  return cell ? (cell.querySelector("a") ?? neighbour(cell, step)) : null;
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (!(target instanceof Element) || target.matches("input, select")) return;
  const [cell, step] = [target.closest(".matrix :is(td, th)"), STEPS[key]];
  const beside = cell instanceof HTMLTableCellElement && step ? neighbour(cell, step) : null;
  const next = key === "/" ? (document.getElementById("search") ?? document.getElementById("find")) : beside;
  if (next) event.preventDefault();
  next?.focus();
});

// A browser may keep a page alive for Back whatever its headers say, and the reader may have signed out since.
window.addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  document.body.hidden = true;
  location.reload();
});

// Planning a run takes a while, and a second click would start a second run.
let isSending = false;
document.addEventListener("submit", (event) => {
  if (!(event.target instanceof HTMLFormElement) || !event.target.matches(".actions form")) return;
  if (isSending) event.preventDefault();
  isSending = true;
  document.body.classList.add("sending");
});

// A log opens at the line that gave the reason, or else at its end.
const output = document.getElementById("output");
if (output) output.scrollTop = (output.querySelector("mark")?.offsetTop ?? output.scrollHeight) - output.clientHeight / 4;

const [main, status] = [document.querySelector("main"), document.getElementById("liveness")];
if (main && status) await follow(main, status);

export {};
