// The latitude and longitude grid. Its lines fall on round values of the notation.

import { appendSvgElement } from "./chart-svg.js";

const MIN_MERIDIAN_SPACING_PX = 105;
const MIN_PARALLEL_SPACING_PX = 70;
const scaleSteps = (steps, divisor) => steps.map((step) => step / divisor);
const listDecimalSteps = (...divisors) => divisors.flatMap((divisor) => scaleSteps([1, 2, 5], divisor));
const WHOLE_STEPS = [1, 2, 5, 10, 15, 30];
// In degrees, ascending.
const STEPS_BY_NOTATION = {
  dd: listDecimalSteps(1e5, 1e4, 1e3, 100, 10),
  ddm: scaleSteps([...listDecimalSteps(1e3, 100, 10), ...WHOLE_STEPS], 60),
  dms: [...scaleSteps([...listDecimalSteps(10), ...WHOLE_STEPS], 3600), ...scaleSteps(WHOLE_STEPS, 60)],
};

export class GridOverlay {
  #notation = "ddm";

  constructor(map, svg) {
    Object.assign(this, { map, svg });
    map.on("move resize", () => this.render());
  }

  // MGRS has no form for a latitude alone, so its grid is in degrees and minutes.
  setNotation(notation) {
    this.#notation = notation in STEPS_BY_NOTATION ? notation : "ddm";
    this.render();
  }

  render() {
    const [size, bounds, origin] = [this.map.getSize(), this.map.getBounds(), this.map.getPixelBounds().min];
    this.svg.replaceChildren();
    if (!size.x || !size.y) return;
    for (const { value, step } of this.#listLines(bounds.getWest(), bounds.getEast(), size.x / MIN_MERIDIAN_SPACING_PX)) {
      const x = this.map.project([0, value]).x - origin.x;
      appendSvgElement(this.svg, "path", { class: "meridian", d: `M${x} 0V${size.y}` });
      const text = formatAngle(L.Util.wrapNum(value, [-180, 180], true), step, this.#notation, 3, "EW");
      if (x + 7 * text.length < size.x) appendSvgElement(this.svg, "text", { class: "longitude", x: x + 3, y: 13 }, text);
    }
    for (const { value, step } of this.#listLines(Math.max(-85, bounds.getSouth()), Math.min(85, bounds.getNorth()), size.y / MIN_PARALLEL_SPACING_PX)) {
      const y = this.map.project([value, 0]).y - origin.y;
      appendSvgElement(this.svg, "path", { class: "parallel", d: `M0 ${y}H${size.x}` });
      // The left edge has the scale bar, and the top edge has the longitudes.
      if (y > 30) appendSvgElement(this.svg, "text", { class: "latitude", x: size.x - 4, y: y - 3 }, formatAngle(value, step, this.#notation, 2, "NS"));
    }
  }

  #listLines(start, end, maxCount) {
    const step = [...STEPS_BY_NOTATION[this.#notation], ...WHOLE_STEPS].find((step) => (end - start) / step <= maxCount) ?? 90;
    const firstIndex = Math.ceil(start / step);
    return Array.from({ length: Math.floor(end / step) - firstIndex + 1 }, (_, index) => ({ value: (firstIndex + index) * step, step }));
  }
}

// Formats as geo/formatting.py does, but with only the digits that `step` needs.
function formatAngle(angle, step, notation, degreeDigits, hemispheres) {
  const unitsPerDegree = { dd: 1, ddm: 60, dms: 3600 }[notation];
  const decimals = Math.max(0, Math.ceil(-Math.log10(step * unitsPerDegree) - 1e-9));
  if (notation === "dd") return `${angle.toFixed(decimals)}°`;
  const units = Number((Math.abs(angle) * unitsPerDegree).toFixed(decimals));
  const pad = (value, digits, decimals = 0) => value.toFixed(decimals).padStart(digits + (decimals && decimals + 1), "0");
  const lastField = pad(units % 60, 2, decimals);
  const fields = notation === "ddm" ? `${lastField}'` : `${pad(Math.floor(units / 60) % 60, 2)}'${lastField}"`;
  return `${pad(Math.floor(units / unitsPerDegree), degreeDigits)}°${step < 1 ? fields : ""}${hemispheres[Number(angle < 0)]}`;
}
