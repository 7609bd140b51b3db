// The server locks a session that nobody uses. The page then changes in place, since a reload would end the chime.
import { hasDrafts } from "./drafts.js";

const content = document.getElementById("content");
const SIGN_IN_TAB = "sign-in";

let putAside;
let signInTab;
let used = false;
for (const kind of ["keydown", "pointerdown", "wheel"]) addEventListener(kind, () => (used = true), { passive: true });

// The header tells the server that nobody has touched the page since it last asked.
export function pollHeaders() {
  const headers = used ? {} : { "X-Poll": "1" };
  used = false;
  return headers;
}

// Leaving the page would lose the note, so signing in takes another tab.
function keepNote(locked) {
  putAside = [...content.children];
  locked.querySelector("#kept").hidden = false;
  for (const way of locked.querySelectorAll("form, a.button")) {
    way.target = SIGN_IN_TAB;
    way.addEventListener(way.matches("form") ? "submit" : "click", () => (signInTab = open("", SIGN_IN_TAB)));
  }
}

function unlock() {
  if (!hasDrafts()) return location.reload();
  content.replaceChildren(...putAside);
  signInTab?.close();
}

function lock(fresh) {
  if (hasDrafts()) keepNote(fresh);
  // The button that is here already knows whether the sound is on.
  fresh.querySelector("#sound").replaceWith(document.getElementById("sound") ?? "");
  // A copy of /status would lead back there.
  const back = location.pathname + location.search;
  fresh.querySelector("[name=back]").value = back;
  for (const link of fresh.querySelectorAll("a.button")) link.search = new URLSearchParams({ back });
  content.replaceChildren(fresh);
  for (const id of ["notice", "held"]) document.getElementById(id).hidden = true;
}

export function showLock(page) {
  const [shown, fresh] = [document, page].map((each) => each.getElementById("locked"));
  if (shown && fresh) shown.querySelector("#locked-news").replaceWith(fresh.querySelector("#locked-news"));
  else if (fresh) lock(document.adoptNode(fresh));
  else if (shown) unlock();
}
