// Polls the server and shows what it says, but only while the session is the one that opened the page.
import { noteWaiting } from "./arrivals.js";
import { forgetDrafts, hasDrafts } from "./drafts.js";
import { clearPage, showAges, showFrame, showLost, showTitle } from "./frame.js";
import { showLock } from "./lock.js";
import { offer } from "./redraw.js";
import { fetchCopy } from "./server.js";

const POLL_MS = 2000;
// A page that is costly to make asks for itself less often, and for the frame alone in between.
const ownPollMs = 1000 * (document.getElementById("live")?.dataset.polled ?? Infinity);
const otherTabs = new BroadcastChannel("sign-out");

const { person } = document.getElementById("content").dataset;
let { session } = document.getElementById("content").dataset;
let requests = 0;
let ownPollAt = Date.now();

function endSession() {
  session = null;
  forgetDrafts();
  clearPage();
  showLost(true);
}

// `actedOn` are the parts whose own buttons brought this answer.
export function show(answer, actedOn = []) {
  requests++;
  // An unsent note passes to its writer's next session, and to nobody else's.
  if (hasDrafts() && answer.page?.getElementById("content").dataset.person === person) session = answer.session;
  if (answer.signedOut) {
    endSession();
  } else if (answer.session && answer.session !== session) {
    endSession();
    // The new person may have no right to this page.
    if (answer.page) location.reload();
    else location.assign("/");
  } else if (answer.page) {
    showFrame(answer.page);
    showLock(answer.page);
    for (const field of document.getElementsByName("csrf")) field.value = session;
    offer(answer.page.getElementById("live"), actedOn);
    showAges();
    showTitle(noteWaiting());
  } else {
    showLost(session === null);
  }
}

export async function refresh(whole, actedOn = []) {
  const mine = ++requests;
  if (whole) ownPollAt = Date.now();
  const answer = await fetchCopy(whole ? location.href : "/status");
  // An answer that a later one overtook would put an older state back.
  if (mine === requests || actedOn.length) show(answer, actedOn);
}

async function poll() {
  try {
    await refresh(ownPollMs <= POLL_MS || Date.now() - ownPollAt >= ownPollMs);
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

export function keepCurrent() {
  // A browser slows the timers of a tab that is out of sight.
  document.addEventListener("visibilitychange", () => document.hidden || refresh(ownPollMs < Infinity));
  document.querySelector("form[action='/sign-out']").addEventListener("submit", () => otherTabs.postMessage(null));
  otherTabs.addEventListener("message", endSession);
  showAges();
  showTitle();
  setTimeout(poll, POLL_MS);
}
