// Keeps the page current. The server renders everything; this only swaps in the parts marked data-live.
// What the reader is using is left alone: the smallest [data-item] around it, or else its whole part.

const REFRESH_MS = 3000;
const HIDDEN_REFRESH_MS = 30000; // a tab in the background needs only the count in its title
const LATE_MS = 15000;
const liveStatus = document.getElementById("live-status");
const failed = document.getElementById("failure") !== null;
const served = new WeakMap(); // each part and item as the server gave it
let askedAt = Date.now();
let heardAt = Date.now();
let asking = false;
let outage = "";
let held = ""; // why some news is not shown
let boardAhead = clockDifference(document);

// In seconds. This device's clock need not agree with the board's.
function clockDifference(page) {
  return page.querySelector("main").dataset.now - Date.now() / 1000;
}

function remember(page) {
  for (const each of page.querySelectorAll("[data-live], [data-item]")) served.set(each, each.outerHTML);
}

function report() {
  const age = Date.now() - heardAt;
  const cause = outage || (age > LATE_MS && !document.hidden ? "no answer yet" : "");
  const [tone, words] = cause ? ["critical", `Out of date: ${cause}.`] : held ? ["stale", `Paused where ${held}`] : ["ok", "Live"];
  const [state, since] = liveStatus.children;
  liveStatus.dataset.tone = tone;
  liveStatus.classList.toggle("warning", tone !== "ok");
  if (state.textContent !== words) state.textContent = words;
  since.textContent = cause && ` Last updated ${rough(age / 1000)} ago, at ${new Date(heardAt).toLocaleTimeString()}`;
}

function rough(seconds) {
  const [size, unit] = seconds < 60 ? [1, "s"] : seconds < 7200 ? [60, "m"] : [3600, "h"];
  return Math.floor(seconds / size) + unit;
}

function countDown() {
  for (const clock of document.querySelectorAll("[data-ends]")) {
    const left = Math.max(0, Math.round(clock.dataset.ends - boardAhead - Date.now() / 1000));
    const two = (number) => String(Math.floor(number)).padStart(2, "0");
    clock.textContent = `${Math.floor(left / 3600)}:${two((left / 60) % 60)}:${two(left % 60)}`;
  }
}

// How the reader is using an element, or "" if they aren't.
function use(element) {
  const selection = getSelection();
  if (!selection.isCollapsed && selection.getRangeAt(0).intersectsNode(element)) return "text is selected";
  const typed = (field) => field.value !== field.defaultValue;
  // Under the pointer too, or a click meant for one request could land on the next.
  const filling = (form) => form.matches(":hover") || form.contains(document.activeElement) || [...form.querySelectorAll("input, textarea")].some(typed);
  return [...element.querySelectorAll("form")].some(filling) ? "a form is in use" : "";
}

// Bring `old` up to date around what is in use, which must not even be moved: that would end a selection or the focus.
function merge(old, fresh) {
  if (served.get(old) && served.get(old) === served.get(fresh)) return;
  const kept = [...old.children].filter(use);
  if (use(old) && (!old.querySelector("[data-item]") || kept.some((child) => !child.id))) {
    held = use(old);
    served.delete(old); // so that it is looked at again, whatever comes next
    return;
  }
  const incoming = [...fresh.childNodes];
  for (const node of [...old.childNodes]) if (!kept.includes(node)) node.remove();
  let last = null;
  for (const node of incoming) {
    const twin = kept.find((child) => child.id === node.id);
    if (twin) merge(twin, node);
    else if (last) last.after(node);
    else old.prepend(node);
    last = twin ?? node;
  }
  for (const gone of kept.filter((child) => !incoming.some((node) => node.id === child.id))) held = use(gone);
  if (kept.length) served.delete(old);
  else served.set(old, served.get(fresh));
}

// The reader's place survives: what is unfolded, how far each list is scrolled, and what has the focus.
function keepingPlace(change) {
  const places = [...document.querySelectorAll("main [id]")].map((each) => [each.id, each.scrollLeft, each.scrollTop, each.open]);
  const focused = document.activeElement;
  const homeId = focused.closest("[id]")?.id;
  change();
  for (const [id, left, top, open] of places) {
    const each = document.getElementById(id);
    if (open && each) each.open = true;
    if (left || top) each?.scrollTo(left, top);
  }
  const home = !focused.isConnected && document.getElementById(homeId);
  if (!home) return;
  const same = (each) => each.getAttribute("href") === focused.getAttribute("href");
  (focused.id ? home : [...home.querySelectorAll(focused.localName)].find(same))?.focus({ preventScroll: true });
}

function update(page) {
  document.title = page.title;
  boardAhead = clockDifference(page);
  held = "";
  remember(page);
  keepingPlace(() => {
    for (const fresh of page.querySelectorAll("[data-live]")) {
      const part = document.getElementById(fresh.id);
      if (part) merge(part, fresh);
    }
  });
  countDown();
}

async function refresh() {
  if (asking || Date.now() - askedAt < (document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS)) return;
  asking = true;
  try {
    const address = location.origin + location.pathname + location.search;
    const answer = await fetch(address, { headers: { "Live-Refresh": "1" }, signal: AbortSignal.timeout(20000) });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    outage = answer.ok ? "" : page.querySelector("#failure h1")?.textContent.slice(0, 120) ?? `the server answers ${answer.status}`;
    if (answer.ok && failed) return location.reload();
    if (answer.ok) {
      update(page);
      heardAt = Date.now();
    }
  } catch {
    outage = "no server";
  }
  askedAt = Date.now();
  asking = false;
  if (!failed) report();
}

function tick() {
  countDown();
  if (!failed) report();
  refresh();
}

if (document.querySelector("[data-live]")) {
  remember(document);
  tick();
  setInterval(tick, 1000);
}

const graph = document.getElementById("graph");
if (graph) {
  const { x, width } = graph.querySelector("[aria-current]").parentElement;
  graph.scrollLeft = x.baseVal.value + (width.baseVal.value - graph.clientWidth) / 2;
}

const filters = document.querySelector(".filters");
if (filters) {
  // A choice by pointer is final. An arrow key changes a list on its way to the choice, so the keyboard uses Enter.
  let byKeyboard = false;
  filters.addEventListener("pointerdown", () => (byKeyboard = false));
  filters.addEventListener("keydown", (event) => {
    byKeyboard = true;
    if (event.key === "Enter" && event.target.matches("select")) {
      event.preventDefault();
      filters.submit();
    }
  });
  filters.addEventListener("change", (event) => event.target.matches("select") && !byKeyboard && filters.submit());
  // Back brings the page as it was left, with the next page's filters in the form.
  addEventListener("pageshow", (event) => event.persisted && filters.reset());
}
