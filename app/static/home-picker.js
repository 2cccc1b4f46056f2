// A dialog that browses the laptop's files. The browser's own picker would upload a card instead of naming it.

import { $, createElement } from "./dom.js";
import { requestHome, showErrorIn } from "./home-http.js";

const KIND_LABELS = { directory: "folder ›", mission: "mission ›", video: "video", photo: "photo" };
let [listing, isPickingMission, onPicked, requestCount] = [null, false, null, 0];

// Calls `callback` with the chosen path: of a mission if `missionsOnly`, and otherwise of a directory or a file.
export function openPicker(callback, { missionsOnly = false, path = "" } = {}) {
  [onPicked, isPickingMission] = [callback, missionsOnly];
  $("#picker-choose").textContent = missionsOnly ? "Open this mission" : "Choose this folder";
  $("#picker-choose").disabled = true;
  $("#picker").showModal();
  showDirectory(path);
}

function pickPath(path) {
  $("#picker").close();
  onPicked(path);
}

async function showDirectory(path) {
  const requestIndex = ++requestCount;
  const response = await requestHome("directory", { path }).catch((error) => ({ error }));
  if (requestIndex !== requestCount) return;
  showErrorIn($("#picker-error"), response.error);
  $("#picker-choose").disabled = true; // after an error, the path field does not name the listed directory
  if (response.error) return;
  listing = response.listing;
  $("#picker-path").value = listing.path;
  $("#picker-up").disabled = !listing.parent;
  $("#picker-choose").disabled = isPickingMission && !listing.is_mission;
  $("#picker-bookmarks").replaceChildren(...response.bookmarks.map(createBookmark));
  const rows = listing.entries.filter((entry) => !(isPickingMission && isFile(entry))).map(createRow);
  const omittedText = `And ${listing.omitted_count.toLocaleString()} more.`;
  const note = listing.omitted_count ? omittedText : rows.length ? "" : "No folders or footage here.";
  $("#picker-entries").replaceChildren(...rows, createElement("p", { className: "secondary", hidden: !note }, note));
  $("#picker-entries").scrollTop = 0;
  $("#picker-summary").textContent = describeListing();
}

const isFile = ({ kind }) => kind === "video" || kind === "photo";

export const formatVolume = ({ name, kind }) => ({ card: `Card: ${name}`, removable: `Drive: ${name}` })[kind] ?? name;

function createBookmark(entry) {
  const properties = { className: entry.kind === "directory" ? "" : "removable", onclick: () => showDirectory(entry.path) };
  return createElement("button", properties, formatVolume(entry));
}

function createRow(entry) {
  const isChoice = isPickingMission ? entry.kind === "mission" : isFile(entry);
  const properties = { className: entry.kind, onclick: () => (isChoice ? pickPath : showDirectory)(entry.path) };
  return createElement("button", properties, entry.name, createElement("small", {}, KIND_LABELS[entry.kind]));
}

function describeListing() {
  if (isPickingMission) return listing.is_mission ? "" : "Go to a folder that is marked as a mission.";
  const counts = Object.entries({ video: listing.video_count, photo: listing.photo_count })
    .filter(([, count]) => count)
    .map(([noun, count]) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`);
  return `${counts.length ? `${counts.join(" and ")} here. ` : ""}Folders inside it are searched too.`;
}

if ($("#picker")) {
  $("#picker-cancel").onclick = () => $("#picker").close();
  $("#picker-up").onclick = () => showDirectory(listing.parent);
  $("#picker-choose").onclick = () => pickPath(listing.path);
  $("#picker-path").oninput = () => ($("#picker-choose").disabled = true);
  $("#picker-location").onsubmit = (event) => {
    event.preventDefault();
    showDirectory($("#picker-path").value.trim().replace(/^"(.*)"$/, "$1")); // Windows' "Copy as path" adds quotes
  };
}
