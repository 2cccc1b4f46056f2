// The report's chart. Its data is embedded, so the view is limited to the area that has a coastline.

import { Chart } from "./chart.js";

const PRINT_WIDTH = "180mm"; // fits A4 and US Letter

export function showReportChart(container, { layers, markers, bounds: [west, south, east, north], coastline }, notation) {
  container.hidden = false;
  const maxBounds = L.latLngBounds([south, west], [north, east]);
  // The wheel and one finger scroll the document.
  const mapOptions = { scrollWheelZoom: false, dragging: !L.Browser.mobile, maxBoundsViscosity: 1 };
  const chart = new Chart(container.firstElementChild, mapOptions, (west + east) / 2);
  chart.onSelect = (id) => (location.hash = `contact-${id}`);
  chart.grid.setNotation(notation);
  chart.setContacts(markers);
  chart.setLayers(layers);
  chart.setCoastline(coastline);
  chart.map.setMinZoom(Math.min(chart.map.getZoom(), chart.map.getBoundsZoom(maxBounds, true)));
  chart.map.setMaxBounds(maxBounds);
  // Nothing observes the layout for printing, so the chart takes its printed size beforehand.
  for (const [type, width] of [["beforeprint", PRINT_WIDTH], ["afterprint", ""]]) {
    addEventListener(type, () => {
      chart.figure.style.width = width;
      chart.figure.classList.toggle("printing", Boolean(width));
      chart.refresh();
    });
  }
}
