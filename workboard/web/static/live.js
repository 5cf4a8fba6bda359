// Keeps the page current. The server renders everything; this only swaps in the parts marked data-live.

const REFRESH_MS = 3000;
const HIDDEN_REFRESH_MS = 30000; // a tab in the background needs only the count in its title
const liveStatus = document.getElementById("live-status");
const shown = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
let askedAt = Date.now();
let asking = false;
let boardAhead = clockDifference(document);

// In seconds. This device's clock need not agree with the board's.
function clockDifference(page) {
  return page.querySelector("main").dataset.now - Date.now() / 1000;
}

function report(tone, words) {
  liveStatus.dataset.tone = tone;
  if (liveStatus.textContent !== words) liveStatus.textContent = words;
}

function countDown() {
  for (const clock of document.querySelectorAll("[data-ends]")) {
    const left = Math.max(0, Math.round(clock.dataset.ends - boardAhead - Date.now() / 1000));
    const two = (number) => String(Math.floor(number)).padStart(2, "0");
    clock.textContent = `${Math.floor(left / 3600)}:${two((left / 60) % 60)}:${two(left % 60)}`;
  }
}

// The reader's place survives: what is unfolded, how far each list is scrolled, and which link has the focus.
function swap(part, fresh) {
  const places = [...part.querySelectorAll("[id]")].map((each) => [each.id, each.scrollLeft, each.scrollTop, each.open]);
  const focused = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
  const across = part.scrollLeft;
  part.replaceChildren(...fresh.childNodes);
  part.scrollLeft = across;
  for (const [id, left, top, open] of places) {
    const each = document.getElementById(id);
    if (open && each) each.open = true;
    if (left || top) each?.scrollTo(left, top);
  }
  if (focused) part.querySelector(`a[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

function update(page) {
  if (shown.has("failure")) return location.reload();
  document.title = page.title;
  boardAhead = clockDifference(page);
  const selection = getSelection();
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const part = document.getElementById(fresh.id);
    const selected = !selection.isCollapsed && selection.containsNode(part, true);
    if (selected || shown.get(fresh.id) === fresh.innerHTML) continue;
    shown.set(fresh.id, fresh.innerHTML);
    swap(part, fresh);
  }
  countDown();
}

async function refresh() {
  if (asking || Date.now() - askedAt < (document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS)) return;
  asking = true;
  try {
    const address = location.origin + location.pathname + location.search;
    const answer = await fetch(address, { signal: AbortSignal.timeout(20000) });
    if (answer.ok) {
      update(new DOMParser().parseFromString(await answer.text(), "text/html"));
      report("ok", "Live");
    } else if (!shown.has("failure")) {
      report("critical", "Out of date: no board");
    }
  } catch {
    report("critical", "Out of date: no server");
  }
  askedAt = Date.now();
  asking = false;
}

if (!shown.has("failure")) report("ok", "Live");
countDown();
setInterval(() => {
  countDown();
  refresh();
}, 1000);

const graph = document.getElementById("graph");
if (graph) {
  const { x, width } = graph.querySelector("[aria-current]").parentElement;
  graph.scrollLeft = x.baseVal.value + (width.baseVal.value - graph.clientWidth) / 2;
}

for (const select of document.querySelectorAll(".filters select")) {
  select.addEventListener("change", () => select.form.submit());
}
