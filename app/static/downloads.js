// The downloads of the Hand-over panel.

import { $, createElement, setText, showError, showToast } from "./dom.js";
import { buildUrl, sendRequest } from "./http.js";
import { saveIncident } from "./incident.js";

// Fetches before saving, so that an error response is displayed and not saved as a file.
async function downloadExport({ href, download }) {
  showToast(`Making ${download}…`);
  await saveIncident();
  const response = await sendRequest(buildUrl(href, { notation: $("#notation").value }), null, 600000);
  createElement("a", { href: URL.createObjectURL(await response.blob()), download }).click();
  const warning = response.headers.get("Seaspot-Warning");
  $("#download-warning").hidden = !warning;
  if (warning) setText($("#download-warning span"), `${download}: ${decodeURIComponent(warning)}`);
}

$("#download-warning button").onclick = () => ($("#download-warning").hidden = true);
for (const link of $("#exports").children) {
  link.onclick = (event) => {
    event.preventDefault();
    downloadExport(link).catch(showError);
  };
}
