// The list of contacts beside the card.

import { buildThumbnailUrl, formatKind, formatStage } from "./contacts.js";
import { $, createElement } from "./dom.js";
import { VirtualList } from "./virtual-list.js";

const ROW_HEIGHT_PX = 76;
const container = $("#queue");
const list = new VirtualList(container, createRowElement, () => ({ columnCount: 1, height: ROW_HEIGHT_PX }));
let selectedKey = null;

export function showQueue(rows, key) {
  list.setRows(rows, (row) => row.key === key);
  if (key === selectedKey) return;
  selectedKey = key;
  const top = rows.findIndex((row) => row.key === key) * ROW_HEIGHT_PX;
  container.scrollTop = Math.min(top, Math.max(container.scrollTop, top + 2 * ROW_HEIGHT_PX - container.clientHeight));
}

function createRowElement(row) {
  const title = createElement("p", {}, createElement("b", { className: "badge" }, row.id ?? "?"), ` ${formatKind(row)}`);
  const text = [formatStage(row), row.note && `“${row.note}”`].filter(Boolean).join(" · ") || row.detail;
  const element = createElement("div", { className: `row ${row.status}`, role: "option" });
  element.append(createElement("img", { src: buildThumbnailUrl(row), alt: "" }), createElement("div", {}, title, createElement("p", { className: "secondary" }, text)));
  return element;
}
