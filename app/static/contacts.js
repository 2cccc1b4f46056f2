// The page's copy of the mission's contacts, and of the tracks that have no contact, as the server's rows.

import { buildUrl } from "./http.js";

export const CONTACT_LISTS = ["unreviewed", "confirmed", "dismissed"];
export const TRACK_LISTS = ["possible", "ashore", "ignored"];
const STAGE_LABELS = { tasked: "Boat tasked", recovered: "Recovered", fixed: "Fixed object" };
const rowsById = new Map(); // with tombstones, so that a late response cannot restore a withdrawn contact
const trackRows = Object.fromEntries(TRACK_LISTS.map((name) => [name, []]));
let run = ""; // identifies the server instance and the mission
let lists = null; // by name; null after a change

// People first, then by descending score.
const compareByPriority = (a, b) => (b.kind === "person") - (a.kind === "person") || b.score - a.score || a.id - b.id;

const getTrackRowKey = ({ feed, track }) => `${track} ${feed}`;
const findTrackRow = (key) => TRACK_LISTS.map((name) => trackRows[name].find((row) => row.key === key)).find(Boolean);
export const getRun = () => run;
export const setRun = (value) => (run = value);
export const getContactOrTombstone = (id) => rowsById.get(id);
export const getContact = (id) => (rowsById.get(id)?.status === "withdrawn" ? undefined : rowsById.get(id));
export const findRow = (key) => getContact(Number(key)) ?? findTrackRow(key);
export const formatKind = ({ kind }) => `${kind[0].toUpperCase()}${kind.slice(1)}`;
export const formatStage = ({ stage }) => STAGE_LABELS[stage];
export const buildThumbnailUrl = ({ thumbnail: [feed, sequence, sighting, frame] }) => buildUrl("image", { feed, sequence, sighting, frame, run });

// Returns the row that now shows the object of `row`, which may have been promoted, withdrawn or joined.
export function findSuccessor(row) {
  const isSameTrack = (other) => other.feed === row.feed && other.track === row.track && other.status !== "withdrawn";
  return getContact(rowsById.get(row.id)?.joined_to) ?? [...rowsById.values()].find(isSameTrack) ?? findTrackRow(getTrackRowKey(row));
}

export function clearContacts() {
  rowsById.clear();
  lists = null;
}

// Polling and a decision's response both deliver rows, in either order. The higher revision wins.
export function storeContact(row) {
  row.key = String(row.id); // also on a superseded row, which the caller goes on using
  if (rowsById.get(row.id)?.revision >= row.revision) return;
  rowsById.set(row.id, row);
  lists = null;
}

// An unchanged row keeps its object, so that its element and its card are not rebuilt.
export function setTrackRows(name, rows) {
  const previousRows = new Map(trackRows[name].map((row) => [JSON.stringify(row), row]));
  trackRows[name] = rows.map((row) => previousRows.get(JSON.stringify(Object.assign(row, { key: getTrackRowKey(row), status: name }))) ?? row);
  lists = null;
}

export function getLists() {
  if (lists) return lists;
  const contacts = [...rowsById.values()].filter(({ status }) => status !== "withdrawn").sort(compareByPriority);
  if (TRACK_LISTS.some((name) => trackRows[name].length)) {
    const promotedKeys = new Set(contacts.map(getTrackRowKey));
    for (const name of TRACK_LISTS) trackRows[name] = trackRows[name].filter(({ key }) => !promotedKeys.has(key));
  }
  lists = { unreviewed: [], confirmed: [], dismissed: [], ...trackRows };
  for (const row of contacts) lists[row.status].push(row);
  return lists;
}
