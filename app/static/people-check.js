// Shows the possible people in a bulk dismissal before it is sent: most of a long selection is out of view.

import { buildThumbnailUrl } from "./contacts.js";
import { $, createElement, formatCount, openDialog, setText } from "./dom.js";

const dialog = $("#people-check");

// Resolves to the rows that the operator wants to dismiss, which are none if they cancel.
export async function confirmDismissal(rows) {
  const { people = [], others = [] } = Object.groupBy(rows, ({ kind }) => (kind === "person" ? "people" : "others"));
  if (!people.length || rows.length === 1) return rows;
  setText($("#people-check h2"), `${people.length.toLocaleString()} of these ${rows.length.toLocaleString()} may be ${people.length === 1 ? "a person" : "people"}`);
  setText($("#people-check [value=others]"), `Dismiss only the ${formatCount(others.length, "other")}`);
  setText($("#people-check [value=all]"), `Not people: dismiss all ${rows.length.toLocaleString()}`);
  $("#people-check [value=others]").hidden = !others.length;
  $("#people-closeups").replaceChildren(...people.map(createCloseup));
  dialog.returnValue = "";
  openDialog(dialog);
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return { all: rows, others }[dialog.returnValue] ?? [];
}

function createCloseup(row) {
  const image = createElement("img", { loading: "lazy", src: buildThumbnailUrl(row), alt: "" });
  return createElement("figure", { className: row.status }, image, createElement("b", { className: "badge" }, row.id));
}

// The second click of a double click on Dismiss must not answer the question.
for (const button of dialog.querySelectorAll("button[value]")) button.onclick = (event) => event.detail < 2 && dialog.close(button.value);
