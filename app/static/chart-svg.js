// Drawing in the SVG elements that overlay the map, in the pixels of its container.

export function appendSvgElement(parent, tagName, attributes = {}, text = "") {
  const element = L.SVG.create(tagName);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}
