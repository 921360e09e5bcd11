// Keeps the page current by asking for its own address again, and says so when it is not.
import {patch} from "./patch.js";

// Data older than this is no longer called live, and then is called out of date. A long list is read every 10 s.
const slowAfter = 15000, staleAfter = 40000;

const main = document.querySelector("main");
const indicator = document.getElementById("live");
const banner = document.getElementById("stale");

let shown = "", title = document.title;
// readAt is when the data on the page was read, by this browser's clock. The server's is ahead of that by skew.
let readAt = Date.now(), skew = 0;
let answered = false, failure = "";

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function span(milliseconds) {
  const s = Math.round(Math.abs(milliseconds) / 1000), m = Math.floor(s / 60), h = Math.floor(m / 60);
  if (s < 60) return `${s} s`;
  if (m < 10) return `${m} min ${s % 60} s`;
  if (m < 120) return `${m} min`;
  return h < 48 ? `${h} h` : `${Math.floor(h / 24)} days`;
}

function standing(age) {
  if (failure || age > staleAfter) return ["off", "Not live"];
  if (main.hasAttribute("data-unattended")) return ["off", "No controller is judging"];
  if (age > slowAfter) return ["slow", "Updates are slow"];
  return answered ? ["on", "Live"] : ["", ""];
}

// This runs by the clock too, since a request that hangs reports nothing.
function showFreshness() {
  const now = Date.now(), [tone, words] = standing(now - readAt);
  indicator.className = tone;
  setText(indicator, words);

  banner.hidden = words !== "Not live" || Boolean(document.getElementById("problem"));
  const from = banner.querySelector("time");
  from.dateTime = new Date(readAt + skew).toISOString();
  setText(from, `${from.dateTime.slice(0, 19).replace("T", " ")} UTC`);
  setText(document.getElementById("why"), failure || "No newer data has come, so it cannot tell whether a controller is judging.");
  document.title = (banner.hidden && !document.hidden ? "" : "Not live · ") + title;

  for (const time of document.querySelectorAll("time[datetime]")) {
    const ahead = Date.parse(time.dateTime) - (now + skew);
    const text = ahead > 0 ? `in ${span(ahead)}` : `${span(ahead)} ago`;
    if (time.dataset.ago !== text) time.dataset.ago = text;
  }
}

const parse = text => new DOMParser().parseFromString(text, "text/html");

async function refresh() {
  const asked = Date.now();
  // A proxy's login page is no answer, and is not followed.
  const reply = await fetch(location.href, {cache: "no-cache", redirect: "error", signal: AbortSignal.timeout(30000)});
  const text = await reply.text();
  if (reply.status >= 500) {
    const problem = parse(text).getElementById("problem");
    return `${problem.querySelector("h1").textContent}. ${problem.querySelector("p").textContent}`;
  }
  if (text !== shown) {
    const fresh = parse(text);
    // Only a page of Gavel's own has the indicator.
    if (!fresh.getElementById("live")) throw new Error(reply.statusText);
    patch(main, fresh.querySelector("main"));
    [shown, title] = [text, fresh.title];
  }
  readAt = Date.now() - Number(reply.headers.get("Gavel-Data-Age"));
  // The header has whole seconds, and a slow reply blurs it further.
  const offset = Date.parse(reply.headers.get("Date")) - Date.now();
  skew = Math.abs(offset) > 2000 + Date.now() - asked ? offset : 0;
  answered = true;
  return "";
}

async function follow() {
  for (;;) {
    if (document.hidden) await new Promise(resolve => document.addEventListener("visibilitychange", resolve, {once: true}));
    const start = performance.now();
    failure = await refresh().catch(() => "The dashboard does not answer. If it is the controller's own, no controller may be judging.");
    showFreshness();
    // A page that is slow to make is asked for less often.
    const pause = failure ? 2000 : Math.min(Math.max(1000, 2 * (performance.now() - start)), 10000);
    await new Promise(resolve => setTimeout(resolve, pause));
  }
}

// A page that is not on loopback or HTTPS has no clipboard, and leaves the command selected.
main.addEventListener("click", async ({target}) => {
  if (!target.matches(".actions button")) return;
  const command = target.previousElementSibling;
  getSelection().selectAllChildren(command);
  target.textContent = await navigator.clipboard?.writeText(command.textContent).then(() => "Copied", () => "") || "Selected";
  setTimeout(() => target.textContent = "Copy", 2000);
});

document.addEventListener("visibilitychange", showFreshness);
setInterval(showFreshness, 1000);
follow();
