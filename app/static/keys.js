// The operator's keys, and the buttons that do the same. A key that does nothing says why.

import { cycleBrightness } from "./brightness.js";
import { copyPosition, getDisplayedRow } from "./card.js";
import { CONTACT_LISTS, TRACK_LISTS, storeContact } from "./contacts.js";
import * as decisions from "./decisions.js";
import { $, showError, showToast } from "./dom.js";
import { openFootage } from "./footage.js";
import { getSelectedRows, isGridOpen, setGridOpen, toggleAllTiles } from "./grid.js";
import { openJoinDialog } from "./join.js";
import { closePanel, getOpenPanelName } from "./panels.js";
import { getAdjacentKey, getListRows, navigateTo, selectContact, selection } from "./selection.js";
import { searchSummary, trackLists } from "./summaries.js";

const DECISION_BY_KEY = { c: "confirm", d: "dismiss", r: "reopen", t: "tasked", v: "recovered", x: "fixed" };
const LIST_NAMES = [...CONTACT_LISTS, ...TRACK_LISTS];
const PANEL_KEYS = /^[1-6abfg?]$/; // the others act on a card, which a panel hides
const CARD_KEYS = /^([knop]|arrow.*)$/; // the grid hides the card too

const { runCommand } = decisions;
const decide = (name) => runCommand(name, async () => (isGridOpen() ? decisions.decideOnRows(name, getSelectedRows()) : decisions.decideOnCard(name)));

function showList(name) {
  closePanel();
  navigateTo(null, name);
  if (TRACK_LISTS.includes(name)) trackLists.load();
}

function moveSelection(offset) {
  const key = getAdjacentKey(offset);
  if (!key) showToast(getListRows().length ? `That is the ${offset > 0 ? "last" : "first"} one in this list.` : "This list is empty.");
  navigateTo(key ?? (getListRows().length ? selection.key : null));
}

function browseFootage() {
  const feeds = searchSummary.value.analyzed_feeds;
  if (!feeds.length) throw new Error("there is no footage here yet.");
  openFootage(feeds, getDisplayedRow() && $("#card .frame").dataset, (row) => {
    storeContact(row);
    showToast(`Added as contact ${row.id}`);
    selectContact(row.id);
  });
}

function join() {
  if (!isGridOpen()) return openJoinDialog(decisions.requireDisplayedContact());
  const rows = getSelectedRows().filter(({ id }) => id);
  if (rows.length !== 2) throw new Error("select the two contacts to join.");
  runCommand("join", () => decisions.joinContacts(...rows));
}

function focusContactField(field) {
  decisions.requireDisplayedContact();
  field.focus();
}

const KEY_HANDLERS = {
  ...Object.fromEntries(Object.entries(DECISION_BY_KEY).map(([key, name]) => [key, () => decide(name)])),
  ...Object.fromEntries(LIST_NAMES.map((name, index) => [index + 1, () => showList(name)])),
  o: () => runCommand("overrule", decisions.overruleDecision),
  u: () => runCommand("undo", decisions.undoDecision),
  p: copyPosition, // not a command: if it were dropped, an older position would be pasted
  n: () => focusContactField($("#note")),
  k: () => (focusContactField($("#kind")), $("#kind").showPicker?.()),
  j: join,
  b: cycleBrightness,
  g: () => (setGridOpen(Boolean(getOpenPanelName()) || !isGridOpen()), closePanel()),
  f: browseFootage,
  a: () => ($("#alarm").hidden ? showToast("No alarm is sounding.") : $("#acknowledge").click()),
  arrowdown: () => moveSelection(1),
  arrowup: () => moveSelection(-1),
  "?": () => $("#help").togglePopover(),
};

const handleKey = (key) => Promise.resolve().then(KEY_HANDLERS[key]).catch(showError);

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (($("dialog[open]") && (key !== "a" || event.ctrlKey || event.metaKey)) || event.target.matches("input:not([type=range]), select, textarea") || event.altKey) return;
  const isGridShown = isGridOpen() && !getOpenPanelName();
  if (event.ctrlKey || event.metaKey) return void (key === "a" && isGridShown && (event.preventDefault(), toggleAllTiles()));
  if (key === "escape") return getOpenPanelName() ? closePanel() : isGridShown ? setGridOpen(false) : decisions.cancelOverrule();
  if (key.startsWith("arrow") ? isGridShown || getOpenPanelName() : event.repeat) return; // auto-repeat must not dismiss the whole queue
  if (!KEY_HANDLERS[key]) return void (/^\w$/.test(key) && showToast(`${key.toUpperCase()} does nothing. ? lists the keys.`));
  event.preventDefault();
  if (getOpenPanelName() && !PANEL_KEYS.test(key)) return showToast("That key is for the card. Esc goes back to it.");
  if (isGridShown && CARD_KEYS.test(key)) return showToast("That key is for the card. G goes back to it.");
  handleKey(key);
});

// A double click's second click may land on the button that replaced the first.
for (const button of document.querySelectorAll("[data-decision]")) {
  button.onclick = (event) => {
    button.blur(); // a focused button that becomes disabled may swallow the keys
    if (event.detail < 2) decide(button.dataset.decision);
  };
}
for (const button of document.querySelectorAll("[data-shortcut]")) button.onclick = () => handleKey(button.dataset.shortcut);
for (const name of LIST_NAMES) $(`[data-list=${name}]`).onclick = () => showList(name);
$("#next").onclick = (event) => event.detail < 2 && moveSelection(1);
$("#cancel-overrule").onclick = decisions.cancelOverrule;
$("#kind").onchange = ({ target }) => {
  const kind = target.value;
  target.blur();
  runCommand(`kind ${kind}`, () => decisions.correctKind(kind));
};
$("#queue").onclick = ({ target }) => navigateTo(target.closest(".row")?.dataset.key ?? selection.key);
$("#card").onclick = ({ target }) => {
  if (target.closest("[data-copy]")) handleKey("p");
  if (target.closest(".frame")) handleKey("f");
  if (target.closest(".repeat")) handleKey("j");
  if (target.dataset.split) runCommand("split", () => decisions.splitTrack(target.dataset));
};
