// Sends the operator's decisions. A command returns the text of its toast, or throws the reason why it did nothing.

import { getCardSwitchTime, getDisplayedRow } from "./card.js";
import { findSuccessor, storeContact } from "./contacts.js";
import { $, formatCount, setText, showError, showToast } from "./dom.js";
import { postDecision } from "./http.js";
import { confirmDismissal } from "./people-check.js";
import { getAdjacentKey, render, selectContact, selectRow, selection } from "./selection.js";
import { searchSummary, trackLists } from "./summaries.js";

const DOUBLE_PRESS_MS = 500; // the usual double-click interval of desktop systems
const REACTION_TIME_MS = 1000;
// What each decision sends, and how its result reads.
export const DECISIONS = {
  confirm: { status: "confirmed", text: "confirmed" },
  dismiss: { status: "dismissed", text: "dismissed" },
  reopen: { status: "unreviewed", text: "moved to To review" },
  tasked: { status: "tasked", stage: "tasked", text: "marked as boat tasked" },
  recovered: { status: "recovered", stage: "recovered", text: "marked as recovered" },
  fixed: { status: "dismissed", stage: "fixed", text: "marked as fixed" },
};
export const newContactIds = new Set(); // those that sound the alarm
let conflict = null; // a refused decision, which the operator may send again as an overrule
let lastCommand = null;

const toTrack = ({ feed, track }) => ({ feed, track });

// Runs one command at a time. The second press of a double press is dropped, whether it comes before the response or
// just after the next card has appeared.
export async function runCommand(name, command) {
  if ($("#review").ariaBusy) return showToast("Ignored: the last decision is still being saved.");
  const isRepeat = lastCommand?.name === name && lastCommand.navigationCount === selection.navigationCount;
  if (isRepeat && performance.now() - Math.max(lastCommand.endedAt, getCardSwitchTime()) < DOUBLE_PRESS_MS) {
    return showToast(`${lastCommand.result}. The second press was ignored.`);
  }
  $("#review").ariaBusy = true;
  const result = await command().catch(showError);
  if (result) {
    lastCommand = { name, result, endedAt: performance.now(), navigationCount: selection.navigationCount };
    showToast(result);
  }
  $("#review").ariaBusy = null;
}

// Stores the rows of the response: the response itself if it is one, and its `others` or `contacts`.
export async function sendDecision(path, body) {
  const response = await postDecision(path, body);
  for (const row of [response, ...(response.others ?? response.contacts ?? [])].filter((row) => row.revision)) {
    storeContact(row);
    newContactIds.delete(row.id);
  }
  $("#undo").disabled = false;
  return response;
}

export async function reloadAfterRuleChange() {
  searchSummary.expedite();
  await trackLists.load();
}

export function requireDisplayedRow() {
  if (selection.key && performance.now() - selection.replacedAt < REACTION_TIME_MS) throw new Error("the card has just changed. Look, and press again.");
  if (getDisplayedRow()) return getDisplayedRow();
  throw new Error(selection.key ? "the card has not appeared yet. Press again." : "this list is empty.");
}

export function requireDisplayedContact() {
  if (requireDisplayedRow().id) return getDisplayedRow();
  throw new Error("this is not a contact. Confirm it, or move it to To review, first.");
}

// Returns why the decision `name` does not apply to `row`, or null if it does.
export function findRefusal(name, row) {
  const { status, stage, text } = DECISIONS[name];
  if (!row.id && status === "dismissed") return "this is not a contact and raises no alarm, so there is nothing to dismiss.";
  if (stage && stage !== "fixed" && row.status !== "confirmed") return "confirm it first.";
  const isCurrent = stage ? row.stage === stage : row.status === status;
  return isCurrent ? `contact ${row.id} is already ${name === "reopen" ? "in To review" : text}.` : null;
}

export async function decideOnCard(name, row = requireDisplayedRow(), overrulesId = null) {
  const { status, stage, text } = DECISIONS[name];
  if (!overrulesId && findRefusal(name, row)) throw new Error(findRefusal(name, row));
  const nextKey = getAdjacentKey(1) ?? getAdjacentKey(-1);
  conflict = null;
  let contact;
  try {
    contact = await sendDecision("status", { ...toTrack(row), status, is_fixed: stage === "fixed", overrules_id: overrulesId });
  } catch (error) {
    if (!error.details?.decision_id) throw error;
    conflict = { ...error.details, row, name };
    storeContact(conflict.contact);
    selectRow(conflict.contact.key);
    return null;
  }
  // A confirmed contact stays selected, because the next step is to pass its position on.
  const isStillSelected = selection.key === row.key || !row.id;
  selectRow(!isStillSelected ? selection.key : contact.status === "confirmed" || !row.id ? contact.key : nextKey);
  if (stage === "fixed" || row.stage === "fixed" || !row.id) reloadAfterRuleChange();
  const remark = overrulesId ? ". The other operator is told" : stage === "fixed" ? ": it stays silent unless it changes" : "";
  return `Contact ${contact.id} ${text}${remark}`;
}

export async function decideOnRows(name, rows) {
  if (!rows.length) throw new Error("tap the close-ups first, or press Select all.");
  const { status, stage, text } = DECISIONS[name];
  const eligibleRows = rows.filter((row) => !findRefusal(name, row));
  if (!eligibleRows.length) throw new Error(findRefusal(name, rows[0]));
  const chosenRows = status === "dismissed" ? await confirmDismissal(eligibleRows) : eligibleRows;
  if (!chosenRows.length) return null;
  const tracks = chosenRows.map(({ feed, track }) => [feed, track]);
  const { contacts } = await sendDecision("statuses", { tracks, status, is_fixed: stage === "fixed" });
  selectRow(null);
  reloadAfterRuleChange();
  const skippedCount = rows.length - eligibleRows.length + chosenRows.length - contacts.length;
  return `${formatCount(contacts.length, "contact")} ${text}. ${skippedCount ? `${skippedCount} left alone: already decided` : "Undo takes all back"}`;
}

export async function overruleDecision() {
  if (!conflict) throw new Error("nobody's decision is waiting to be overruled.");
  return decideOnCard(conflict.name, conflict.row, conflict.decision_id);
}

export function cancelOverrule() {
  conflict = null;
  render();
}

export function showConflict(row) {
  if (conflict?.contact.id !== row?.id) conflict = null;
  $("#conflict").hidden = !conflict;
  if (conflict) setText($("#conflict p"), `NOT ${DECISIONS[conflict.name].text.toUpperCase()}: ${conflict.message}`);
}

export async function undoDecision() {
  const row = await sendDecision("undo", {});
  if (row.zone_id || row.others.length) {
    await reloadAfterRuleChange();
    return row.zone_id ? `Undone: zone ${row.zone_id} is removed` : `Undone: the decision on ${row.others.length + 1} contacts`;
  }
  if (row.status === "withdrawn") {
    if (selection.listName !== "ashore" && selection.listName !== "ignored") selection.listName = "possible";
    await reloadAfterRuleChange();
    const successor = findSuccessor(row);
    selectRow(successor?.key, successor?.status);
    return `Undone: contact ${row.id} is ${successor?.status === "possible" ? "a Possible" : "silent"} again`;
  }
  selectContact(row.id);
  if (row.undone_action === "fixed") reloadAfterRuleChange();
  const state = { join: "no longer joined", kind: `${row.kind === "object" ? "an" : "a"} ${row.kind} again` }[row.undone_action];
  return `Undone: contact ${row.id} is ${state ?? `${row.stage ?? row.status}${row.decided_by ? `, as decided by ${row.decided_by}` : ""}`}`;
}

export async function correctKind(kind) {
  const { id } = await sendDecision("kind", { ...toTrack(requireDisplayedContact()), kind });
  render();
  return `Contact ${id} is now ${kind === "object" ? "an" : "a"} ${kind}`;
}

export async function joinContacts(row, other) {
  const { id, others, status, stage } = await sendDecision("join", { ...toTrack(row), other: [other.feed, other.track] });
  selectContact(id);
  return `Contact ${others[0].id} is now part of contact ${id}${status === "unreviewed" ? "" : `, which is ${DECISIONS[stage]?.text ?? status}`}`;
}

export async function splitTrack({ feed, split }) {
  const { id } = await sendDecision("split", { feed, track: Number(split) });
  selectContact(id);
  return `Split off as contact ${id}`;
}
