// The operator's page: polls the mission and renders it.

import { acknowledgeFaults, updateBanners } from "./banners.js";
import { showCard } from "./card.js";
import { CONTACT_LISTS, TRACK_LISTS, clearContacts, findRow, getContact, getContactOrTombstone, getLists, getRun, setRun, storeContact } from "./contacts.js";
import { findRefusal, newContactIds, showConflict } from "./decisions.js";
import { $, setText } from "./dom.js";
import "./downloads.js";
import { showFeed } from "./feeds.js";
import { setGridOpen, showGrid } from "./grid.js";
import { buildUrl, operatorId, requestJson } from "./http.js";
import "./keys.js";
import { loadDrafts, retryDrafts, showNote } from "./note.js";
import { chart } from "./page-chart.js";
import { closePanel } from "./panels.js";
import { showQueue } from "./queue.js";
import { resolveSelectedRow, selectContact, selection, setRenderer } from "./selection.js";
import { markPageUsable } from "./startup.js";
import { searchSummary, trackLists } from "./summaries.js";
import { showZones } from "./zones.js";

const POLL_TIMEOUT_MS = 8000; // the server responds within a second, even when nothing has changed
const LARGE_MISSION_CONTACT_COUNT = 500;
const LIST_HINTS = {
  possible: ["No possibles", "Faint tracks that raised no contact wait here, silently."],
  ashore: ["Nothing ashore", "What is seen on land or in the sky waits here, silently."],
  ignored: ["Nothing ignored", "What is in an ignore zone, or is a fixed object seen again, waits here, silently."],
};
let isChartReady = false; // drawing thousands of contacts would delay the first card

// Polling

const getMissionId = (runId) => runId.split("-")[1];

async function pollUpdates() {
  let [since, respondedAt] = [0, new Date()];
  for (;;) {
    try {
      const url = buildUrl("updates", { run: getRun(), since, operator_id: operatorId });
      const update = await requestJson(url, null, since ? POLL_TIMEOUT_MS : 4 * POLL_TIMEOUT_MS);
      [since, respondedAt] = [update.revision, new Date()];
      applyUpdate(update);
    } catch (error) {
      updateBanners({ offline: { since: respondedAt, reason: error.message } });
      await new Promise((resolve) => setTimeout(resolve, 500));
    }
  }
}

function applyUpdate(update) {
  const isFirstUpdate = !getRun();
  if (!isFirstUpdate && getMissionId(update.run) !== getMissionId(getRun())) {
    sessionStorage.clear(); // the mission was overwritten, so its contact and decision ids start again
    return location.reload();
  }
  // When the page opens, existing contacts sound the alarm only if a search is running.
  if (!isFirstUpdate || update.feeds.some((feed) => feed.state !== "ended")) {
    for (const row of update.contacts.filter(isNewForReview)) newContactIds.add(row.id);
  }
  setRun(update.run);
  if (update.is_snapshot) clearContacts();
  update.contacts.forEach(storeContact);
  const { feeds, outages, deliveries, overruled } = update;
  updateBanners({ feeds, outages, deliveries, overruled, exportFailure: update.export_failure, offline: null });
  feeds.forEach(showFeed);
  $("#undo").disabled = $("#grid-undo").disabled = !update.can_undo;
  const draftId = isFirstUpdate && loadDrafts(getMissionId(update.run), showContactUpdate);
  if (getContact(draftId)) selectContact(draftId);
  else if (update.is_snapshot || update.contacts.length) render();
  else showCard(findRow(selection.key));
  retryDrafts();
  if (isFirstUpdate && update.contacts.length > LARGE_MISSION_CONTACT_COUNT) return; // the first card goes before anything slow
  for (const resource of [trackLists, searchSummary]) resource.refresh(update.run + update.change_token);
  if (isChartReady) return;
  isChartReady = true;
  markPageUsable();
  render();
}

// A known contact is new again when its silence ends, or when a split takes away the track that was judged.
function isNewForReview(row) {
  const previous = getContactOrTombstone(row.id);
  if (previous?.status === "withdrawn") return row.status === "unreviewed" && !previous.joined_to;
  return !previous || (previous.status !== "unreviewed" && row.track_count < previous.track_count);
}

// Rendering

function render() {
  const [lists, row] = [getLists(), resolveSelectedRow()];
  [...CONTACT_LISTS, ...TRACK_LISTS].forEach(showListButton);
  showQueue(lists[selection.listName], selection.key);
  showCard(row);
  showNote(row);
  showControls(row);
  showConflict(row);
  showGrid();
  showZones(trackLists.value.zones);
  const dismissed = selection.listName === "dismissed" ? lists.dismissed : [];
  if (isChartReady) chart.setContacts([...dismissed, ...lists.confirmed, ...lists.unreviewed], row?.id);
  updateBanners({ newContacts: lists.unreviewed.filter(({ id }) => newContactIds.has(id)) });
}

function showListButton(name) {
  const [button, { counts, has_more_tentative_tracks: hasMore }] = [$(`[data-list=${name}]`), trackLists.value];
  const count = counts[name] ?? getLists()[name].length;
  button.ariaCurrent = name === selection.listName;
  button.hidden = (name === "ashore" || name === "ignored") && !count && name !== selection.listName;
  setText(button.lastElementChild, `${count}${name === "possible" && hasMore ? "+" : ""}`);
}

function showControls(row) {
  for (const button of document.querySelectorAll("#review [data-decision]")) {
    const name = button.dataset.decision;
    button.hidden = Boolean(findRefusal(name, row ?? { id: 1, status: "unreviewed" })) || (row?.status === "confirmed" && ["reopen", "fixed"].includes(name));
    button.disabled = !row;
  }
  $("#next").hidden = row?.status !== "confirmed";
  $("#kind").disabled = $("#open-join").disabled = !row?.id;
  if (row && document.activeElement !== $("#kind")) $("#kind").value = row.kind;
  $("#open-footage").disabled = !searchSummary.value.analyzed_feeds.length;
  $("#empty-state").hidden = Boolean(row);
  getEmptyStateText().forEach((text, index) => setText($("#empty-state").children[index], text));
}

function getEmptyStateText() {
  const [lists, { listName }, frameCount] = [getLists(), selection, searchSummary.value.frames_searched];
  const hasContacts = CONTACT_LISTS.some((name) => lists[name].length);
  if (listName in LIST_HINTS) return trackLists.value.counts[listName] ? ["", ""] : LIST_HINTS[listName];
  if (!getRun()) return ["", ""];
  if (hasContacts && listName !== "unreviewed") return [`Nothing ${listName}`, ""];
  if (hasContacts) return ["All reviewed", `${lists.confirmed.length} confirmed, ${lists.dismissed.length} dismissed. The report is under Hand-over.`];
  if (frameCount === undefined) return ["", ""];
  if (!frameCount) return ["Nothing has been searched here", "This says nothing about what is in the water."];
  return [`No contacts in ${frameCount.toLocaleString()} frames searched`, "That does not prove that nobody is there. Look through the other lists, and Footage."];
}

function showContactUpdate(row) {
  storeContact(row);
  render();
}

function revealContact(id) {
  $(".feed.enlarged")?.classList.remove("enlarged");
  $("dialog[open]")?.close();
  closePanel();
  setGridOpen(false);
  selectContact(id);
}

function acknowledgeAlarm() {
  const firstNewId = getLists().unreviewed.find((row) => newContactIds.has(row.id))?.id;
  // An overrule is shown first. New contacts go on sounding until the next acknowledgement.
  const overruledId = acknowledgeFaults();
  if (!overruledId) newContactIds.clear();
  if (overruledId ?? firstNewId) revealContact(overruledId ?? firstNewId);
}

$("#acknowledge").onclick = acknowledgeAlarm;
chart.onSelect = revealContact;
setRenderer(render);
pollUpdates();
