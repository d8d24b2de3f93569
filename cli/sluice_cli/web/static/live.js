// Keeps a page up to date. The server renders the page again, and only what differs is changed
// here, so the reader keeps their scroll position, focus, ticks, typing and open sections.

const main = document.getElementById("main");
const banners = document.getElementById("banners");
const stale = document.getElementById("stale");
const toggle = document.getElementById("live");
const TIMEOUT = 120_000;

let readAt = Date.now();
let reading = null;

function morph(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  // A field's typed value and its tick are properties, which these attributes do not change.
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  // A child is matched by its id, or else by its place among the children of its kind.
  const keyOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const unused = Map.groupBy([...old.childNodes], keyOf);
  const pairs = [...next.childNodes].map((node) => [unused.get(keyOf(node))?.shift(), node]);
  for (const node of [...unused.values()].flat()) node.remove();
  let place = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node);
    if (kept && kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? node, place);
  }
}

function update(old, next) {
  const focused = document.activeElement;
  const anchor = [...main.querySelectorAll("[id]")].find((e) => e.getBoundingClientRect().top > 0);
  const top = anchor?.getBoundingClientRect().top;
  morph(old, next);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (scrollY && anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

async function read(address, options) {
  const signals = [AbortSignal.timeout(TIMEOUT), options.signal].filter(Boolean);
  const response = await fetch(address, { ...options, signal: AbortSignal.any(signals) });
  return [response, new DOMParser().parseFromString(await response.text(), "text/html")];
}

function showStale(reason) {
  const note = document.createElement("div");
  note.className = "card padded";
  note.append(Object.assign(document.createElement("strong"), { textContent: "This page is out of date." }));
  note.append(reason ?? " The console has stopped. Run sluice ui again, and open its new link.");
  if (note.textContent !== stale.textContent) stale.replaceChildren(note);
}

// Returns whether the page was updated. A later call replaces one that is still waiting.
async function refresh(address, headers = {}) {
  reading?.abort();
  const own = (reading = new AbortController());
  try {
    const [response, page] = await read(address, { headers, signal: own.signal });
    const next = page.getElementById("main");
    // What the reader was looking at stays, with the reason that it is no longer updated.
    if (!next || (!response.ok && !document.getElementById("problem"))) {
      showStale(page.querySelector("#problem > *"));
      return false;
    }
    stale.replaceChildren();
    update(main, next);
    document.title = page.title;
    return true;
  } catch {
    if (!own.signal.aborted) showStale();
    return false;
  } finally {
    if (reading === own) [reading, readAt] = [null, Date.now()];
  }
}

async function followTasks() {
  const running = () => banners.querySelectorAll(".running").length;
  const before = running();
  if (!before) return;
  const ids = [...banners.querySelectorAll("[data-task]")].map((e) => ["task", e.dataset.task]);
  const [, page] = await read(`/activity/banners?${new URLSearchParams(ids)}`, {});
  update(banners, page.getElementById("banners"));
  if (running() < before && "live" in main.dataset) refresh(location.href);
}

async function tick() {
  const seconds = Number(main.dataset.live ?? 0);
  const isWanted = toggle?.ariaPressed !== "false" && getSelection().isCollapsed;
  if (!document.hidden) {
    if (seconds && isWanted && !reading && Date.now() - readAt >= seconds * 1000) {
      refresh(location.href, { "Sluice-Poll": "1" });
    }
    await followTasks().catch(() => showStale());
  }
  setTimeout(tick, 500);
}

toggle?.addEventListener("click", () => {
  toggle.ariaPressed = String(toggle.ariaPressed === "false");
  toggle.lastChild.nodeValue = toggle.ariaPressed === "true" ? "Live" : "Paused";
});

// Such a link changes a part of the page, so the page does not jump back to its top.
document.addEventListener("click", async (event) => {
  const address = event.target.closest("a[data-in-place]")?.href;
  if (!address || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (!(await refresh(address))) return location.assign(address);
  history.replaceState("in place", "");
  history.pushState("in place", "", address);
});
addEventListener("popstate", (event) => event.state && refresh(location.href));

tick();
