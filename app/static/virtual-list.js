// A scrolling list or grid in which only the rows in view have elements, so that its length costs nothing.

export class VirtualList {
  #rows = [];
  #isSelected = () => false;
  #elementsByRow = new Map();

  // `getLayout(width)` returns {columnCount, height}, the height being that of one element in pixels.
  constructor(container, createRowElement, getLayout) {
    Object.assign(this, { container, createRowElement, getLayout });
    container.onscroll = () => this.#render();
    new ResizeObserver(() => this.#render()).observe(container);
  }

  setRows(rows, isSelected) {
    [this.#rows, this.#isSelected] = [rows, isSelected];
    this.#render();
  }

  #render() {
    const { container } = this;
    const { columnCount, height } = this.getLayout(container.clientWidth);
    container.firstChild.style.height = `${Math.ceil(this.#rows.length / columnCount) * height}px`;
    const firstIndex = Math.max(0, Math.floor(container.scrollTop / height) - 1) * columnCount;
    const count = (Math.ceil(container.clientHeight / height) + 3) * columnCount;
    const staleElements = this.#elementsByRow;
    this.#elementsByRow = new Map();
    this.#rows.slice(firstIndex, firstIndex + count).forEach((row, offset) => {
      const element = staleElements.get(row) ?? container.firstChild.appendChild(this.createRowElement(row));
      const [line, column] = [Math.floor((firstIndex + offset) / columnCount), offset % columnCount];
      Object.assign(element.style, { top: `${line * height}px`, left: `${(100 * column) / columnCount}%`, width: `${100 / columnCount}%`, height: `${height}px` });
      element.dataset.key = row.key;
      element.ariaSelected = this.#isSelected(row);
      this.#elementsByRow.set(row, element);
      staleElements.delete(row);
    });
    staleElements.forEach((element) => element.remove());
  }
}
