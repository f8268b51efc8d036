// Refreshes the page in place, so that focus, typed text, open sections and the scroll stay.
// Without it, a <meta> in <noscript> reloads the page.
"use strict";

const FOCUSABLE = "a[href], button, summary";
const seconds = Number(document.currentScript.dataset.seconds);

// Rows come and go, so an element is known by what it is, and not by its place.
const identity = (element) =>
  [element.closest("[id]").id, element.getAttribute("href") ?? element.textContent].join(" ");
const alike = (root, name) =>
  [...root.querySelectorAll(FOCUSABLE)].filter((each) => identity(each) === name);

function swap(fresh) {
  const main = document.querySelector("main");
  const focused = main.contains(document.activeElement) ? document.activeElement : null;
  const name = focused && identity(focused);
  const place = focused && alike(main, name).indexOf(focused);
  const { scrollX, scrollY } = window;

  for (const details of main.querySelectorAll("details[id]")) {
    fresh.getElementById(details.id)?.toggleAttribute("open", details.open);
  }
  // The search box is in the header, which stays.
  main.replaceChildren(...fresh.querySelector("main").childNodes);
  document.getElementById("time").textContent = fresh.getElementById("time").textContent;
  document.title = fresh.title;

  if (focused) (alike(main, name)[place] ?? main).focus({ preventScroll: true });
  window.scrollTo(scrollX, scrollY);
}

async function refresh() {
  if (document.hidden || !document.getSelection().isCollapsed) return;
  const stale = document.getElementById("stale");
  try {
    // Not `location.href`: fetch refuses an address that holds a password.
    const address = new URL(location.origin + location.pathname + location.search);
    address.searchParams.delete("refresh");
    const reply = await fetch(address, { signal: AbortSignal.timeout(30_000) });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    stale.hidden = fresh.getElementById("time") !== null;
    if (stale.hidden) swap(fresh);
  } catch {
    stale.hidden = false;
  }
}

const repeat = () => setTimeout(() => refresh().finally(repeat), seconds * 1000);
repeat();
document.addEventListener("visibilitychange", refresh);
