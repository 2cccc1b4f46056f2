// The dialog that shows a contact beside its likely repeats, or beside any other contact, and joins two.

import { buildThumbnailUrl, formatKind, formatStage, getContact } from "./contacts.js";
import { joinContacts, runCommand } from "./decisions.js";
import { $, createElement, openDialog, setText } from "./dom.js";
import { buildUrl, requestJson } from "./http.js";

const [dialog, numberField] = [$("#join"), $("#join-number")];
let [subject, repeats] = [null, []];

export async function openJoinDialog(row) {
  [subject, repeats] = [row, await requestJson(buildUrl("repeats", { id: row.id }))];
  numberField.value = "";
  setText($("#join h2"), `Is contact ${row.id} one that you already have?`);
  showCandidates();
  openDialog(dialog);
}

function showCandidates() {
  const typedId = numberField.valueAsNumber;
  const candidates = (typedId ? [repeats.find(({ id }) => id === typedId) ?? { id: typedId }] : repeats).filter(({ id }) => id !== subject.id && getContact(id));
  const emptyText = typedId ? `There is no other contact ${typedId}.` : "No other contact is a likely match.";
  setText($("#join-message"), candidates.length ? "" : emptyText);
  $("#join-candidates").replaceChildren(createFigure(subject, "this contact"), ...candidates.map(createCandidate));
}

function createFigure(row, text) {
  const title = createElement("p", {}, createElement("b", { className: "badge" }, row.id), ` ${formatKind(row)}`);
  const status = formatStage(row) ?? (row.status === "unreviewed" ? "to review" : row.status);
  const details = [`${status} · ${text}`, row.detail].map((line) => createElement("p", { className: "secondary" }, line));
  return createElement("figure", { className: row.status }, createElement("img", { src: buildThumbnailUrl(row), alt: "" }), title, ...details);
}

function createCandidate({ id, distance_m: distanceM }) {
  const other = getContact(id);
  const figure = createFigure(other, distanceM === undefined ? "your choice" : distanceM === null ? "looks alike" : `${Math.round(distanceM)} m away`);
  const onclick = () => {
    dialog.close();
    runCommand("join", () => joinContacts(subject, other));
  };
  const isDismissal = [subject.status, other.status].sort().join() === "dismissed,unreviewed";
  figure.append(createElement("button", { className: "primary", onclick }, `Same as ${id}: join${isDismissal ? " and dismiss" : ""}`));
  return figure;
}

numberField.oninput = showCandidates;
$("#join-close").onclick = () => dialog.close();
