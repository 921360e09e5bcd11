// Keeps the page current: it asks for its own address again, and changes only what differs,
// so that scrolling, selected text and opened queries stay as they are.
"use strict";

const indicator = document.getElementById("live");
let shown = "";

function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName) {
    old.replaceWith(fresh);
  } else if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else {
    for (const name of old.getAttributeNames()) {
      if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const {name, value} of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    const wanted = [...fresh.childNodes];
    wanted.forEach((child, i) => {
      // A metric that fails moves to the top, and the others keep their state as they make room.
      const here = old.childNodes[i] ?? null;
      const match = child.id ? [...old.children].find(sibling => sibling.id === child.id) : here?.id ? null : here;
      if (!match || match !== here) old.insertBefore(match ?? child, here);
      if (match) patch(match, child);
    });
    while (old.childNodes.length > wanted.length) old.lastChild.remove();
  }
}

function indicate(state, text) {
  if (indicator.className === state) return;
  indicator.className = state;
  indicator.textContent = text;
}

async function refresh() {
  // A proxy's login page is no answer, and is not followed.
  const reply = await fetch(location.href, {cache: "no-cache", redirect: "error", signal: AbortSignal.timeout(30000)});
  if (!reply.ok && reply.status !== 404) throw new Error(reply.statusText);
  const text = await reply.text();
  if (text === shown) return;
  const fresh = new DOMParser().parseFromString(text, "text/html");
  patch(document.querySelector("main"), fresh.querySelector("main"));
  document.title = fresh.title;
  shown = text;
}

async function follow() {
  for (let pause = 0; ; ) {
    await new Promise(resolve => setTimeout(resolve, pause));
    if (document.hidden) {
      indicate("", "");
      await new Promise(resolve => document.addEventListener("visibilitychange", resolve, {once: true}));
    }
    const start = performance.now();
    try {
      await refresh();
      indicate("on", "Live");
      // A page that is slow to make is asked for less often.
      pause = Math.min(Math.max(1000, 2 * (performance.now() - start)), 10000);
    } catch {
      indicate("off", `Not updated since ${new Date().toISOString().slice(11, 19)} UTC`);
      pause = 3000;
    }
  }
}

follow();
