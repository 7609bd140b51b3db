// What someone has typed, chosen or unfolded and not yet sent, kept while its part of the page is drawn again.
// It may be patient text, so it is held in memory and never in the browser's storage.

// A tick that confirms something is left out: it is asked for again when that thing has changed.
export const FIELDS = ":is(select, textarea, input:not([type=hidden], [type=checkbox]))";
const drafts = new Map();
// A lock takes it out of the document, and it is still this page's.
const live = document.getElementById("live");
const notes = () => [...(live?.querySelectorAll("textarea") ?? [])];

// Ids recur after a restore, so the key also holds the identity that begins the form's mark.
export function keyOf({ form, name }) {
  return [form.closest("[id]").id, form.action, form.elements.seen?.value.split(".")[0], name].join(" ");
}

export function restoreDrafts(part, old) {
  for (const field of part.querySelectorAll(FIELDS)) {
    if (drafts.has(keyOf(field))) field.value = drafts.get(keyOf(field));
    if (field.selectedIndex === -1) field.selectedIndex = 0;
  }
  for (const fold of part.querySelectorAll("details[id]")) fold.open = Boolean(old?.querySelector(`#${CSS.escape(fold.id)}`)?.open);
}

export function forgetDrafts() {
  drafts.clear();
  for (const note of notes()) note.value = "";
}

// Words typed since `form` was sent as `body` are kept.
export function forgetSent(form, body) {
  const fields = [...form.querySelectorAll(FIELDS)];
  if (fields.some((field) => field.value !== body.get(field.name))) return;
  for (const field of fields) drafts.delete(keyOf(field));
  form.reset();
  form.closest("details")?.removeAttribute("open");
}

export const hasDrafts = () => notes().some((note) => note.value.trim());

document.addEventListener("input", ({ target }) => {
  if (target.matches(`#live ${FIELDS}`)) drafts.set(keyOf(target), target.value);
});

// Typed before this script had loaded.
for (const note of notes()) drafts.set(keyOf(note), note.value);
