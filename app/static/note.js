// The note field. Typed text is a draft in sessionStorage until the server has stored it.

import { $, showToast } from "./dom.js";
import { HttpError, createId, postAsOperator } from "./http.js";

const field = $("#note");
const savingIds = new Set();
let [storageKey, drafts] = [null, {}]; // by contact id
let selectedRow = null;
let onSaved;

// Returns the id of a contact that has a draft from before a reload, if there is one.
export function loadDrafts(missionId, savedCallback) {
  [storageKey, onSaved] = [`drafts-${missionId}`, savedCallback];
  drafts = JSON.parse(sessionStorage[storageKey] ?? "{}");
  return Number(Object.keys(drafts)[0]);
}

export function showNote(row) {
  const previousId = selectedRow?.id;
  selectedRow = row?.id ? row : null;
  if (previousId !== selectedRow?.id) saveDraft(previousId);
  const draft = drafts[selectedRow?.id];
  const text = draft?.note ?? selectedRow?.note ?? "";
  if (field.value !== text) field.value = text;
  field.disabled = !selectedRow;
  field.classList.toggle("unsaved", Boolean(draft));
  fitField();
}

// A note that overflows the short field gets a row of its own, and as many lines as it needs.
function fitField() {
  field.style.height = "";
  field.classList.remove("long");
  if (!field.value || field.scrollHeight <= field.clientHeight) return;
  field.classList.add("long");
  field.style.height = `${field.scrollHeight + field.offsetHeight - field.clientHeight}px`;
}

// Sends the drafts whose save got no response.
export function retryDrafts() {
  for (const [contactId, draft] of Object.entries(drafts)) if (draft.needsRetry) saveDraft(Number(contactId));
}

function setDraft(contactId, draft) {
  if (draft) drafts[contactId] = draft;
  else delete drafts[contactId];
  sessionStorage[storageKey] = JSON.stringify(drafts);
  showNote(selectedRow);
}

async function saveDraft(contactId) {
  const draft = drafts[contactId];
  if (!draft || savingIds.has(contactId)) return;
  if (draft.note === draft.baseNote) return setDraft(contactId, null);
  savingIds.add(contactId);
  const { feed, track, note, baseNote, requestId } = draft;
  try {
    const row = await postAsOperator("note", { feed, track, note, base_note: baseNote }, requestId);
    onSaved(row);
    // Text that was typed during the request is an edit of the note that it saved.
    const laterDraft = drafts[contactId] !== draft && drafts[contactId];
    setDraft(contactId, laterDraft && { ...laterDraft, baseNote: note, needsRetry: document.activeElement !== field });
    showToast(`Note saved on contact ${row.id}${row.note === note ? "" : ". Someone else wrote one too, and both are kept"}`);
  } catch (error) {
    if (drafts[contactId] === draft) setDraft(contactId, { ...draft, needsRetry: !(error instanceof HttpError) });
    showToast(`Not saved: ${error.message} The note on contact ${contactId} is kept in this window.`, true);
  }
  savingIds.delete(contactId);
}

field.oninput = () => {
  const { id, feed, track, note } = selectedRow;
  const baseNote = drafts[id]?.baseNote ?? note;
  setDraft(id, { feed, track, note: field.value, baseNote, requestId: createId() });
};
addEventListener("resize", fitField);
field.onblur = () => saveDraft(selectedRow?.id);
field.onkeydown = (event) => {
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "Escape") setDraft(selectedRow.id, null);
  field.blur();
};
