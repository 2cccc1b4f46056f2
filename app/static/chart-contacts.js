// The contacts on the chart. Only those in view have elements, clustered when there are many, so their count costs little.

import { appendSvgElement } from "./chart-svg.js";

const MAX_UNCLUSTERED_MARKERS = 40;
const CLUSTER_CELL_PX = 110;
const TOUCH_TARGET_PX = 44;
const LABEL_HEIGHT_PX = 22;
const EQUATOR_M = 40075017;
const LABEL_ANGLES = [-1, -3, 1, 3, -2, 2, 0, 4].map((octant) => (octant * Math.PI) / 4);

export class ContactOverlay {
  bounds = L.latLngBounds([]);
  #entries = []; // each contact, with its position in the pixels of zoom 0
  #entryCache = new WeakMap();
  #selectedId = null;
  #markers = [];

  constructor(map, svg) {
    Object.assign(this, { map, svg });
    map.on("move resize", () => this.render());
    map.on("mousemove", ({ containerPoint }) => map.getContainer().classList.toggle("over-marker", Boolean(this.findMarkerAt(containerPoint))));
  }

  setContacts(contacts, selectedId, toLatLng) {
    this.#selectedId = selectedId;
    this.bounds = L.latLngBounds([]);
    this.#entries = contacts.map((contact) => {
      if (!this.#entryCache.has(contact)) {
        const position = toLatLng(...contact.coordinates);
        this.#entryCache.set(contact, { contact, position, point: this.map.project(position, 0) });
      }
      const entry = this.#entryCache.get(contact);
      this.bounds.extend(entry.position);
      return entry;
    });
  }

  // Returns the marker whose label or dot is nearest to `point`, within a touch target.
  findMarkerAt({ x, y }) {
    const measureDistance = (target) => Math.max(Math.abs(target.x - x) - Math.max(0, (target.width ?? 0) - TOUCH_TARGET_PX) / 2, Math.abs(target.y - y));
    const isOnLabel = ({ label }) => Math.abs(label.x - x) <= label.width / 2 && Math.abs(label.y - y) <= LABEL_HEIGHT_PX / 2;
    const candidates = this.#markers.map((marker) => ({ marker, distance: Math.min(measureDistance(marker), measureDistance(marker.label)) }));
    const [nearest] = candidates.filter(({ distance }) => distance <= TOUCH_TARGET_PX / 2).sort((a, b) => a.distance - b.distance);
    return this.#markers.find(isOnLabel) ?? nearest?.marker;
  }

  render() {
    const size = this.map.getSize();
    this.svg.replaceChildren();
    this.#markers = size.x && size.y ? this.#clusterContacts(size) : [];
    const [positionLayer, labelLayer] = [appendSvgElement(this.svg, "g"), appendSvgElement(this.svg, "g")];
    const scaleBar = { x: 55, y: size.y - 14, width: 110 };
    const obstacles = [scaleBar, ...this.#markers.map(({ x, y }) => ({ x, y, width: 0 }))];
    for (const marker of this.#markers) {
      const { contact, x, y, hiddenCount } = marker;
      const classes = [contact.status, contact.is_aircraft && "aircraft", contact.id === this.#selectedId && "selected"];
      const attributes = { class: classes.filter(Boolean).join(" "), "data-id": contact.id };
      const text = `${contact.id}${hiddenCount ? ` +${hiddenCount}` : ""}`;
      const label = (marker.label = findLabelPosition(x, y, 13 + 9 * text.length, obstacles, size));
      obstacles.push(label);
      this.#drawPosition(appendSvgElement(positionLayer, "g", { ...attributes, transform: `translate(${x} ${y})` }), marker);

      const labelGroup = appendSvgElement(labelLayer, "g", { ...attributes, transform: `translate(${label.x} ${label.y})` });
      const rx = contact.status === "unreviewed" ? 11 : 3; // the corner radius shows the status in a grayscale print
      appendSvgElement(labelGroup, "rect", { class: "pin", x: -label.width / 2, y: -LABEL_HEIGHT_PX / 2, width: label.width, height: LABEL_HEIGHT_PX, rx });
      appendSvgElement(labelGroup, "text", { class: "number", y: 4.5 }, text);
      labelLayer.prepend(labelGroup);
    }
  }

  #drawPosition(group, { contact, x, y, label }) {
    const pixelsPerM = this.map.options.crs.scale(this.map.getZoom()) / (EQUATOR_M * Math.cos((contact.coordinates[0] * Math.PI) / 180));
    appendSvgElement(group, "circle", { class: "error", r: contact.radius_m * pixelsPerM });
    if (contact.drift) {
      const [speedMps, towardsDeg] = contact.drift;
      const tipY = -Math.min(70, 25 + 25 * speedMps);
      appendSvgElement(group, "path", { class: "drift", d: `M0 0V${tipY}m-5 8l5-8l5 8`, transform: `rotate(${towardsDeg})` });
    }
    appendSvgElement(group, "path", { class: "leader", d: `M0 0L${label.x - x} ${label.y - y}` });
    appendSvgElement(group, "circle", { class: "dot", r: 3 });
  }

  // Returns the contacts in view, the selected one first: one for each grid cell, if there are more than MAX_UNCLUSTERED_MARKERS.
  #clusterContacts(size) {
    const [scale, origin] = [2 ** this.map.getZoom(), this.map.getPixelBounds().min];
    const isInView = ({ point }) => Math.abs(point.x * scale - origin.x - size.x / 2) <= size.x / 2 && Math.abs(point.y * scale - origin.y - size.y / 2) <= size.y / 2;
    const visibleEntries = this.#entries.filter(isInView);
    const clusters = new Map();
    for (const { contact, point } of visibleEntries) {
      const isUnclustered = visibleEntries.length <= MAX_UNCLUSTERED_MARKERS || contact.id === this.#selectedId;
      // Cells are fixed to the world, so that panning does not regroup them.
      const key = isUnclustered ? contact.id : `${Math.floor((point.x * scale) / CLUSTER_CELL_PX)} ${Math.floor((point.y * scale) / CLUSTER_CELL_PX)}`;
      if (clusters.has(key)) clusters.get(key).hiddenCount++;
      else clusters.set(key, { contact, x: point.x * scale - origin.x, y: point.y * scale - origin.y, hiddenCount: 0 });
    }
    return [...clusters.values()].sort((a, b) => (b.contact.id === this.#selectedId) - (a.contact.id === this.#selectedId));
  }
}

// Offsets a label from its contact, so that it lies wholly in view and, where there is room, covers no obstacle.
function findLabelPosition(x, y, width, obstacles, size) {
  const clamp = (value, margin, limit) => Math.max(margin, Math.min(limit - margin, value));
  const candidates = [26, 50, 76].flatMap((distance) =>
    LABEL_ANGLES.map((angle) => ({
      x: clamp(x + Math.cos(angle) * (distance + (width - LABEL_HEIGHT_PX) / 2), width / 2 + 4, size.x),
      y: clamp(y + Math.sin(angle) * distance, LABEL_HEIGHT_PX / 2 + 4, size.y),
      width,
    })),
  );
  const areDisjoint = (a, b) => Math.abs(a.x - b.x) > (a.width + b.width) / 2 + 4 || Math.abs(a.y - b.y) > (b.width ? 25 : 15);
  return candidates.find((candidate) => obstacles.every((obstacle) => areDisjoint(candidate, obstacle))) ?? candidates[0];
}
