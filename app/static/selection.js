// The list and the row that the operator is looking at.

import { findRow, findSuccessor, getContact, getLists } from "./contacts.js";

export const selection = { listName: "unreviewed", key: null, navigationCount: 0, replacedAt: -Infinity };
let [previousRow, renderPage] = [null, null];

export const setRenderer = (callback) => (renderPage = callback);
export const render = () => renderPage();
export const getListRows = () => getLists()[selection.listName];

// A contact that another operator has just decided stays selected, with its new status.
// So does a possible that has become a contact, or the reverse: the next key must not act on another object.
export function resolveSelectedRow() {
  const sameRow = selection.key && (findRow(selection.key) ?? (previousRow && findSuccessor(previousRow)));
  if (selection.key && !sameRow) selection.replacedAt = performance.now(); // such as by another operator's zone
  const row = sameRow ?? getListRows()[0];
  [selection.key, previousRow] = [row?.key ?? null, row];
  return row;
}

export function selectRow(key, listName = selection.listName) {
  Object.assign(selection, { key, listName });
  render();
}

export const selectContact = (id) => selectRow(String(id), getContact(id)?.status);

// A selection by the operator: the next key press is meant for it, however soon it comes.
export function navigateTo(key, listName) {
  selection.navigationCount++;
  selection.replacedAt = -Infinity;
  selectRow(key, listName);
}

export function getAdjacentKey(offset) {
  const rows = getListRows();
  const index = rows.findIndex((row) => row.key === selection.key);
  return rows[index < 0 ? 0 : index + offset]?.key;
}
