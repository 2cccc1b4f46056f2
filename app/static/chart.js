// The chart, for the page and the report, on Leaflet. docs/chart.md gives the format of a layer.

import { ContactOverlay } from "./chart-contacts.js";
import { GridOverlay } from "./chart-grid.js";

const MAX_ZOOM = 22;
const MAX_FIT_ZOOM = 19;
const FIT_PADDING_FRACTION = 0.12;
// The base map is below everything that the mission knows, so that coarse land hides nothing.
const Z_INDEX_BY_NAME = { coastline: 100, "base-map": 200, searched: 325, gaps: 330, "flight-path": 340 };
const [FILL_Z_INDEX, LINE_Z_INDEX] = [320, 350];
const DEFAULT_STYLE = { color: "#0b1b2b", weight: 2, opacity: 1, fillOpacity: 0.15, radius: 5 };

const unwrapLongitude = (longitude, reference) => longitude - 360 * Math.round((longitude - reference) / 360);

export class Chart {
  onSelect = () => {};
  #layers = new Map(); // by name: the description, its JSON, and the Leaflet layer
  #missionLayerNames = [];
  #referenceLongitude; // longitudes are unwrapped to within 180° of it; by default, the first one
  #selectedId = null;
  #isAutoFit = true; // until the user pans or zooms
  #isFitting = false;

  constructor(figure, mapOptions = {}, referenceLongitude = null) {
    this.figure = figure;
    this.#referenceLongitude = referenceLongitude;
    const fixedOptions = { zoomControl: false, attributionControl: false, keyboard: false, boxZoom: false, zoomAnimation: false, fadeAnimation: false, trackResize: false };
    this.map = L.map(figure.querySelector(".map"), { ...fixedOptions, minZoom: 1, maxZoom: MAX_ZOOM, zoomSnap: 0.25, ...mapOptions });
    this.map.setView([20, 0], 2);
    L.control.scale({ imperial: false }).addTo(this.map);
    this.grid = new GridOverlay(this.map, figure.querySelector(".grid"));
    this.contacts = new ContactOverlay(this.map, figure.querySelector(".markers"));
    this.map.on("dragstart zoomstart", () => (this.#isAutoFit &&= this.#isFitting));
    this.map.on("click", ({ containerPoint }) => this.#selectAt(containerPoint));
    this.addAction("zoom-in", () => this.map.zoomIn());
    this.addAction("zoom-out", () => this.map.zoomOut());
    this.addAction("fit", () => this.fitAll());
    new ResizeObserver(() => this.refresh()).observe(this.map.getContainer());
  }

  addAction(name, handler) {
    this.figure.querySelector(`[data-action=${name}]`).onclick = handler;
  }

  // Replaces the layers of the previous call. Of two layers with one name, the later is shown.
  setLayers(layers) {
    const layersByName = new Map(layers.map((layer) => [layer.name, layer]));
    for (const name of this.#missionLayerNames) if (!layersByName.has(name)) this.removeLayer(name);
    this.#missionLayerNames = [...layersByName.keys()];
    layersByName.forEach((layer) => this.#replaceLayer(layer));
    this.refresh();
  }

  setLayer(layer) {
    this.#replaceLayer(layer);
    this.refresh();
  }

  removeLayer(name) {
    this.#layers.get(name)?.group.remove();
    this.#layers.delete(name);
    this.#renderLegend();
    this.refresh();
  }

  fitLayer(name) {
    this.#isAutoFit = false;
    this.refresh();
    this.#fitBounds(this.#layers.get(name).group.getBounds());
  }

  fitAll() {
    this.#isAutoFit = true;
    this.refresh();
  }

  // A cluster is labeled with the first of its members in `contacts`.
  setContacts(contacts, selectedId = null) {
    const located = contacts.filter((contact) => contact.coordinates);
    this.contacts.setContacts(located, selectedId, this.#toLatLng);
    const selected = selectedId !== this.#selectedId && located.find((contact) => contact.id === selectedId);
    this.#selectedId = selectedId;
    if (selected && !this.#isAutoFit && !this.figure.classList.contains("editing")) {
      const position = this.#toLatLng(...selected.coordinates);
      if (!this.map.getBounds().contains(position)) this.map.panTo(position, { animate: false });
    }
    this.refresh();
  }

  // `rings` are in the map's own longitudes, and their even-odd fill is the land.
  setCoastline(rings) {
    const options = { pane: this.getPane("coastline"), className: "land", interactive: false };
    this.coastline?.remove();
    this.coastline = L.polygon(rings.map((ring) => L.GeoJSON.coordsToLatLngs(ring)), options).addTo(this.map);
  }

  // Each layer has a pane, so that its order does not depend on when it was added.
  getPane(name, zIndex = FILL_Z_INDEX) {
    (this.map.getPane(name) ?? this.map.createPane(name)).style.zIndex = Z_INDEX_BY_NAME[name] ?? zIndex;
    return name;
  }

  // Applies the container's size, and fits the view unless the user has moved it.
  refresh() {
    const bounds = L.latLngBounds([]).extend(this.contacts.bounds);
    for (const { layer, group } of this.#layers.values()) if (layer.is_fitted) bounds.extend(group.getBounds());
    this.figure.classList.toggle("empty", !bounds.isValid() && !this.figure.classList.contains("full-screen"));
    this.figure.classList.toggle("no-coverage", !this.#layers.has("searched") && !this.#layers.has("gaps"));
    this.map.invalidateSize({ animate: false });
    if (this.#isAutoFit && !this.figure.classList.contains("editing")) this.#fitBounds(bounds);
    this.contacts.render();
  }

  #fitBounds(bounds) {
    const size = this.map.getSize();
    if (!bounds.isValid() || !size.x || !size.y) return;
    this.#isFitting = true;
    this.map.fitBounds(bounds, { padding: size.multiplyBy(FIT_PADDING_FRACTION), maxZoom: MAX_FIT_ZOOM, animate: false });
    this.#isFitting = false;
  }

  #toLatLng = (latitude, longitude) => {
    this.#referenceLongitude ??= unwrapLongitude(longitude, this.#isAutoFit ? longitude : this.map.getCenter().lng);
    return L.latLng(latitude, unwrapLongitude(longitude, this.#referenceLongitude));
  };

  #replaceLayer(layer) {
    const [json, previous] = [JSON.stringify(layer), this.#layers.get(layer.name)];
    if (previous?.json === json) return;
    previous?.group.remove();
    const pane = this.getPane(layer.name, layer.is_line ? LINE_Z_INDEX : FILL_Z_INDEX);
    const options = { pane, className: `layer-${layer.name}`, interactive: false };
    const group = L.featureGroup();
    for (const { url, bounds: [[south, west], [north, east]] } of [layer.image ?? []].flat()) {
      const southWest = this.#toLatLng(south, west);
      group.addLayer(L.imageOverlay(url, [southWest, [north, southWest.lng + east - west]], options));
    }
    if (layer.geojson) {
      const getStyle = (feature) => ({ ...DEFAULT_STYLE, ...layer.style, ...feature.properties?.style });
      const geoJsonOptions = {
        style: getStyle,
        coordsToLatLng: ([longitude, latitude]) => this.#toLatLng(latitude, longitude),
        pointToLayer: (feature, position) => L.circleMarker(position, options),
        onEachFeature: ({ properties }, path) => properties?.label && bindLabel(path, properties.label),
      };
      group.addLayer(L.geoJSON(layer.geojson, { ...options, ...geoJsonOptions }));
    }
    this.#layers.set(layer.name, { layer, json, group: group.addTo(this.map) });
    this.#renderLegend();
  }

  #renderLegend() {
    const entries = [...this.#layers.values()].flatMap(({ layer }) =>
      (layer.legend ?? []).map(({ label, style }) => createLegendEntry(label, { ...DEFAULT_STYLE, ...layer.style, ...style })),
    );
    this.figure.querySelector(".layer-legend").replaceChildren(...entries);
  }

  #selectAt(point) {
    const marker = !this.figure.classList.contains("editing") && this.contacts.findMarkerAt(point);
    if (!marker) return;
    if (marker.hiddenCount) this.map.setZoomAround(L.point(marker.x, marker.y), this.map.getZoom() + 2);
    else this.selectContact(marker.contact.id);
  }

  selectContact(id) {
    this.onSelect(id);
  }
}

// Leaflet treats a string as HTML, so the text is passed as an element.
function bindLabel(path, text) {
  const content = Object.assign(document.createElement("span"), { textContent: text });
  path.bindTooltip(content, { permanent: true, direction: path instanceof L.CircleMarker ? "top" : "center", opacity: 1 });
}

function createLegendEntry(label, { stroke = true, fill = true, color, weight, dashArray = "none", fillColor = color, fillOpacity }) {
  const [entry, svg, path] = [document.createElement("span"), L.SVG.create("svg"), L.SVG.create("path")];
  path.setAttribute("d", fill ? "M1 1H17V11H1Z" : "M0 6H18");
  Object.assign(path.style, { fill: fillColor, fillOpacity, stroke: stroke ? color : "none", strokeWidth: Math.min(weight, 3), strokeDasharray: dashArray });
  svg.append(path);
  entry.append(svg, label);
  return entry;
}
