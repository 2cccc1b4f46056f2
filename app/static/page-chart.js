// The page's chart. It adds what the report's lacks: the server's base map, the full-screen view, and drawing.

import { Chart } from "./chart.js";
import { $, setText } from "./dom.js";
import { buildUrl, requestJson } from "./http.js";

const COASTLINE_DEBOUNCE_MS = 150;
const SKETCH_STYLE = { color: "#0a4fa8", weight: 3, fillOpacity: 0.15, interactive: false };
const PASSIVE_KEYS = ["Tab", "Enter", " ", "Shift", "Control", "Alt", "Meta"];

class PageChart extends Chart {
  #sketch = null; // while the user is drawing
  #coastlineView = null; // the bounds and zoom that the coastline was requested for
  #coastlineTimer;
  #tileLayer = null;

  constructor(figure) {
    super(figure);
    this.addAction("full-screen", () => this.setFullScreen(!this.isFullScreen));
    this.addAction("undo", () => this.#removeVertex());
    this.addAction("finish", () => this.#finishPolygon());
    this.addAction("cancel", () => this.#endSketch(null));
    this.map.on("click", ({ latlng }) => this.#addVertex(latlng));
    this.map.on("moveend", () => (this.#coastlineTimer ??= setTimeout(() => this.#loadCoastline(), COASTLINE_DEBOUNCE_MS)));
    addEventListener("keydown", (event) => this.#handleKey(event), { capture: true });
  }

  get isFullScreen() {
    return this.figure.classList.contains("full-screen");
  }

  // The chart fills the page below the toolbar and the banners, so that an alarm stays in view.
  setFullScreen(isFullScreen) {
    if (!isFullScreen) this.#endSketch(null);
    this.figure.classList.toggle("full-screen", isFullScreen);
    this.#showMessage("");
    this.refresh();
  }

  // Resolves to a GeoJSON Polygon, or to null if the user cancels.
  drawPolygon(prompt) {
    return this.#startSketch(prompt, true);
  }

  // Resolves to {latitude, longitude}, or to null if the user cancels.
  pickPoint(prompt) {
    return this.#startSketch(prompt, false);
  }

  async loadBaseMap() {
    const { url, min_zoom: minZoom, max_zoom: maxZoom, credit } = await requestJson("chart/base-map");
    this.#tileLayer?.remove();
    // Two levels below the lowest zoom, a screen already takes 16 times as many tiles.
    const options = { pane: this.getPane("base-map"), minNativeZoom: minZoom, maxNativeZoom: maxZoom, minZoom: minZoom - 2, maxZoom: this.map.getMaxZoom() };
    this.#tileLayer = url && L.tileLayer(url, options).addTo(this.map);
    setText(this.figure.querySelector(".base-map-credit"), credit);
  }

  async #loadCoastline() {
    const [view, zoom, previous] = [this.map.getBounds(), this.map.getZoom(), this.#coastlineView];
    const isCurrent = previous?.bounds.contains(view) && zoom < previous.zoom + 1;
    if (!isCurrent && this.map.getSize().x) {
      const bounds = view.pad(0.5);
      const query = { west: bounds.getWest(), south: bounds.getSouth(), east: bounds.getEast(), north: bounds.getNorth(), zoom };
      const rings = await requestJson(buildUrl("chart/coastline", query)).catch(() => null); // the page reports an outage
      if (rings) {
        this.#coastlineView = { bounds, zoom };
        this.setCoastline(rings);
        return this.#loadCoastline(); // the view may have moved meanwhile
      }
    }
    this.#coastlineTimer = null;
  }

  #startSketch(prompt, isPolygon) {
    this.#endSketch(null);
    const { promise, resolve } = Promise.withResolvers();
    const wasFullScreen = this.isFullScreen;
    this.setFullScreen(true);
    this.#sketch = { prompt, isPolygon, resolve, wasFullScreen, vertices: [], group: L.layerGroup().addTo(this.map) };
    this.figure.classList.add("editing");
    this.figure.classList.toggle("picking", !isPolygon);
    this.map.doubleClickZoom.disable();
    this.#renderSketch();
    return promise;
  }

  #addVertex(position) {
    if (!this.#sketch) return;
    if (!this.#sketch.isPolygon) return this.#endSketch({ latitude: position.lat, longitude: position.wrap().lng });
    if (!this.#sketch.vertices.at(-1)?.equals(position)) this.#sketch.vertices.push(position); // a double click adds one
    this.#renderSketch();
  }

  #removeVertex() {
    this.#sketch.vertices.pop();
    this.#renderSketch();
  }

  #renderSketch() {
    const { group, vertices, prompt } = this.#sketch;
    const options = { ...SKETCH_STYLE, pane: this.getPane("sketch", 390) };
    group.clearLayers().addLayer(L.polygon(vertices, { ...options, className: "sketch" }));
    for (const vertex of vertices) group.addLayer(L.circleMarker(vertex, { ...options, radius: 6, fillColor: "white", fillOpacity: 1 }));
    this.#showMessage(prompt);
  }

  #finishPolygon() {
    const { vertices } = this.#sketch;
    if (vertices.length < 3) return this.#showMessage("An area needs at least three corners. Tap the chart to add them.");
    const ring = [...vertices, vertices[0]].map((vertex) => L.GeoJSON.latLngToCoords(vertex.wrap(), 7));
    this.#endSketch({ type: "Polygon", coordinates: [ring] });
  }

  #endSketch(result) {
    if (!this.#sketch) return;
    const { group, resolve, wasFullScreen } = this.#sketch;
    this.#sketch = null;
    group.remove();
    this.figure.classList.remove("editing", "picking");
    this.map.doubleClickZoom.enable();
    this.setFullScreen(wasFullScreen);
    resolve(result);
  }

  // The card is hidden behind the full-screen chart, so no key may decide on it. A acknowledges an alarm.
  #handleKey(event) {
    const isShortcut = !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea"));
    if (!this.isFullScreen || !isShortcut || $("dialog[open], :popover-open")) return;
    if (event.key.toLowerCase() === "a") return this.revealCard();
    event.stopImmediatePropagation();
    const isDrawing = this.#sketch?.isPolygon;
    if (event.key === "Escape") this.#sketch ? this.#endSketch(null) : this.setFullScreen(false);
    else if (isDrawing && event.key === "Backspace") this.#removeVertex();
    else if (isDrawing && event.key === "Enter" && !this.figure.contains(event.target.closest("button"))) {
      event.preventDefault(); // the button that started the drawing may still have the focus
      this.#finishPolygon();
    } else if (!PASSIVE_KEYS.includes(event.key)) this.#showMessage("Keys are off while the chart fills the screen. Esc goes back.");
  }

  selectContact(id) {
    this.revealCard();
    super.selectContact(id);
  }

  // Leaves the full-screen view, unless that would discard a drawing.
  revealCard() {
    if (!this.#sketch) this.setFullScreen(false);
  }

  #showMessage(text) {
    setText(this.figure.querySelector(".prompt"), text);
  }
}

export const chart = new PageChart($(".chart"));
const notationField = $("#notation");
chart.grid.setNotation(localStorage.notation);
notationField.addEventListener("change", () => chart.grid.setNotation(notationField.value));
$("#acknowledge").addEventListener("click", () => chart.revealCard());
chart.loadBaseMap().catch(() => {}); // the page reports an outage
