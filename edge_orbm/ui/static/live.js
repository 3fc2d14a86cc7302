// Fetches the page again each second and patches it in place, so that focus, scrolling and an open
// question all survive.

const PERIOD_MS = 1000;
const PATIENCE_MS = 8000;

let pressing = false; // nothing may move between a press and its release
addEventListener("pointerdown", (event) => (pressing = event.button === 0));
addEventListener("pointerup", () => (pressing = false));
addEventListener("pointercancel", () => (pressing = false));

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) {
    return old.replaceWith(fresh);
  }
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const olds = [...old.childNodes];
  const news = [...fresh.childNodes];
  news.forEach((child, at) => (at < olds.length ? patch(olds[at], child) : old.append(child)));
  olds.slice(news.length).forEach((child) => child.remove());
}

async function fetchPage() {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal });
  if (response.redirected || response.status === 404) location.reload();
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function refresh() {
  const page = await fetchPage().catch(() => document.getElementById("unreachable").content.cloneNode(true));
  const lost = Boolean(page.getElementById("lost"));
  if (pressing && !lost) return;
  // What was last known stays in sight while the daemon is away, but cannot be pressed.
  for (const id of lost ? ["notices"] : ["notices", "bar", "content"]) {
    const fresh = page.getElementById(id);
    if (fresh) patch(document.getElementById(id), fresh);
  }
  document.getElementById("content").inert = lost;
  document.title = lost ? "Not live · edge-orbm" : page.title;
}

async function keepRefreshing() {
  try {
    await refresh();
  } finally {
    setTimeout(keepRefreshing, PERIOD_MS);
  }
}

setTimeout(keepRefreshing, PERIOD_MS);
