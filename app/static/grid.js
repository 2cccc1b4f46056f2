// The grid of close-ups, for deciding on many contacts at once. It is virtualized, as the queue is.

import { buildThumbnailUrl, formatKind, formatStage } from "./contacts.js";
import { findRefusal } from "./decisions.js";
import { $, createElement, formatCount, setText } from "./dom.js";
import { filterRows, isAwaitingColors, isFiltering, resetFilters } from "./filters.js";
import { getListRows, navigateTo, render, selection } from "./selection.js";
import { VirtualList } from "./virtual-list.js";

const [MIN_TILE_WIDTH_PX, CAPTION_HEIGHT_PX] = [112, 28];
const selectedKeys = new Set();
let [shownRows, shownListName, anchorKey] = [[], null, null];

const tiles = new VirtualList($("#tiles"), createTile, (width) => {
  const columnCount = Math.max(1, Math.floor(width / MIN_TILE_WIDTH_PX));
  return { columnCount, height: Math.floor(width / columnCount) + CAPTION_HEIGHT_PX };
});

export const isGridOpen = () => !$("#grid").hidden;
export const getSelectedRows = () => shownRows.filter(({ key }) => selectedKeys.has(key));

export function setGridOpen(isOpen) {
  $("#grid").hidden = !isOpen;
  render();
}

export function toggleAllTiles() {
  const isAllSelected = selectedKeys.size === shownRows.length;
  for (const { key } of shownRows) isAllSelected ? selectedKeys.delete(key) : selectedKeys.add(key);
  render();
}

export function showGrid() {
  if (!isGridOpen()) return;
  if (shownListName !== selection.listName) resetFilters();
  const listRows = getListRows();
  [shownRows, shownListName] = [filterRows(listRows), selection.listName];
  // No decision may fall on a row that is out of sight.
  const shownKeys = new Set(shownRows.map((row) => row.key));
  for (const key of selectedKeys) if (!shownKeys.has(key)) selectedKeys.delete(key);
  tiles.setRows(shownRows, ({ key }) => selectedKeys.has(key));

  const rows = getSelectedRows();
  const personCount = rows.filter(({ kind }) => kind === "person").length;
  const personText = personCount ? `, ${personCount === 1 ? "1 person" : `${personCount.toLocaleString()} people`} among them` : "";
  const shownText = isFiltering() ? `${shownRows.length.toLocaleString()} of ${listRows.length.toLocaleString()} shown` : formatCount(listRows.length, "close-up");
  setText($("#grid-count"), rows.length ? `${rows.length.toLocaleString()} selected${personText}` : isAwaitingColors() ? "Reading colours…" : shownText);
  $("#grid-count").classList.toggle("has-people", personCount > 0);
  setText($("#select-all"), rows.length && rows.length === shownRows.length ? "Select none" : "Select all");
  $("#select-all").disabled = !shownRows.length;
  $("#clear-filters").disabled = !isFiltering();
  $("#grid-open-card").hidden = rows.length !== 1;
  $("#grid-join").hidden = rows.length !== 2 || !rows[0].id;
  $("#grid-undo").disabled = $("#undo").disabled;
  for (const button of document.querySelectorAll("#grid [data-decision]")) {
    const sample = { id: listRows[0]?.id, status: selection.listName };
    button.hidden = Boolean(findRefusal(button.dataset.decision, sample));
    button.disabled = !rows.length;
  }
}

function createTile(row) {
  const badge = createElement("b", { className: "badge" }, row.id ?? "?");
  const tile = createElement("button", { className: `tile ${row.status}`, role: "option", title: row.detail });
  tile.append(createElement("img", { src: buildThumbnailUrl(row), alt: "", draggable: false }), createElement("span", {}, badge, ` ${formatStage(row) ?? formatKind(row)}`));
  return tile;
}

function openCard(key) {
  $("#grid").hidden = true;
  navigateTo(key);
}

$("#tiles").onclick = ({ target, shiftKey }) => {
  const key = target.closest(".tile")?.dataset.key;
  if (!key) return;
  const [index, anchorIndex] = [key, anchorKey].map((rowKey) => shownRows.findIndex((row) => row.key === rowKey));
  if (shiftKey && anchorIndex >= 0) shownRows.slice(Math.min(index, anchorIndex), Math.max(index, anchorIndex) + 1).forEach((row) => selectedKeys.add(row.key));
  else if (!selectedKeys.delete(key)) selectedKeys.add(key);
  anchorKey = key;
  navigateTo(key);
};
$("#tiles").ondblclick = ({ target }) => target.closest(".tile") && openCard(target.closest(".tile").dataset.key);
$("#grid-open-card").onclick = () => openCard(getSelectedRows()[0].key);
$("#select-all").onclick = toggleAllTiles;
$("#open-grid").onclick = () => setGridOpen(true);
$("#close-grid").onclick = () => setGridOpen(false);
