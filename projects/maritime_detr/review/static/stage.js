// A canvas that can be dragged, pinched and zoomed, for the frame and for the map.

const CLICK_PX = 6;
const KEY_PX = 40;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** The view has its middle at `x`, `y`, and shows `scale` of the screen's pixels for each unit. */
export class Stage {
  x = 0;
  y = 0;
  scale = 1;
  /** Puts the view right after a change of size, until the user has moved it. */
  framing = null;
  /** While it is set, it takes a drag's two ends and whether that is over, and the view stays. */
  onDrag = null;
  onClick = () => {};
  #pointers = new Map();
  #start = null;
  #due = false;

  constructor(canvas, paint, [least, most]) {
    Object.assign(this, { canvas, paint, least, most });
    new ResizeObserver(() => this.draw()).observe(canvas);
    canvas.addEventListener("pointerdown", (event) => this.#down(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", (event) => this.#up(event));
    canvas.addEventListener("pointercancel", () => this.#pointers.clear());
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(1.25 ** -Math.sign(event.deltaY), [event.offsetX, event.offsetY]);
    });
    canvas.addEventListener("keydown", (event) => this.#key(event));
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  toScreen(x, y) {
    const [width, height] = this.painted;
    return [width / 2 + (x - this.x) * this.scale, height / 2 + (y - this.y) * this.scale];
  }

  toWorld(left, top) {
    const [width, height] = this.size;
    return [this.x + (left - width / 2) / this.scale, this.y + (top - height / 2) / this.scale];
  }

  /** Shows all that lies between two corners, which `corners` gives anew for each drawing. */
  frame(corners) {
    this.framing = () => {
      const [[left, top, right, bottom], [width, height]] = [corners(), this.size];
      [this.x, this.y] = [(left + right) / 2, (top + bottom) / 2];
      this.scale = Math.min(this.most, width / (right - left), height / (bottom - top));
    };
    this.draw();
  }

  zoom(factor, about = this.size.map((side) => side / 2)) {
    const before = this.toWorld(...about);
    this.scale = Math.min(this.most, Math.max(this.least, this.scale * factor));
    const after = this.toWorld(...about);
    this.pan((before[0] - after[0]) * this.scale, (before[1] - after[1]) * this.scale);
  }

  pan(right, down) {
    [this.x, this.y, this.framing] = [this.x + right / this.scale, this.y + down / this.scale, null];
    this.draw();
  }

  /** Moves the view so that it shows as little as it can beyond a picture of this size. */
  keepWithin(size) {
    [this.x, this.y] = [this.x, this.y].map((middle, axis) => {
      const half = Math.min(this.painted[axis] / this.scale, size[axis]) / 2;
      return Math.max(half, Math.min(middle, size[axis] - half));
    });
  }

  draw() {
    if (this.#due) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      const [width, height] = (this.painted = this.size);
      if (!width) return;
      this.framing?.();
      [this.canvas.width, this.canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
      const pen = this.canvas.getContext("2d");
      pen.scale(devicePixelRatio, devicePixelRatio);
      pen.font = "bold 13px system-ui, sans-serif";
      pen.lineJoin = "round";
      this.paint(pen);
    });
  }

  /** Runs `paint` in the world's own units. */
  inWorld(pen, paint) {
    pen.save();
    pen.translate(...this.toScreen(0, 0));
    pen.scale(this.scale, this.scale);
    paint();
    pen.restore();
  }

  #down(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    this.#start = this.#pointers.size === 1 ? [event.offsetX, event.offsetY] : null;
  }

  #move(event) {
    const [last, now] = [this.#pointers.get(event.pointerId), [event.offsetX, event.offsetY]];
    if (!last) return;
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    this.#pointers.set(event.pointerId, now);
    if (other) this.zoom(distance(now, other) / (distance(last, other) || 1), other);
    else if (!this.onDrag) this.pan(last[0] - now[0], last[1] - now[1]);
    else if (this.#start) this.onDrag(this.toWorld(...this.#start), this.toWorld(...now), false);
  }

  #up(event) {
    const now = [event.offsetX, event.offsetY];
    if (!this.#pointers.delete(event.pointerId) || !this.#start) return;
    if (distance(now, this.#start) < CLICK_PX) this.onClick(this.toWorld(...now));
    else this.onDrag?.(this.toWorld(...this.#start), this.toWorld(...now), true);
  }

  #key(event) {
    const step = event.shiftKey ? KEY_PX / 8 : KEY_PX;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (ARROWS[event.key] && (this.onDrag || this.canvas.dataset.keyed)) {
      this.pan(...ARROWS[event.key].map((way) => way * step));
    } else if ("+=-".includes(event.key)) this.zoom(event.key === "-" ? 1 / 1.5 : 1.5);
    else if (event.key === "Enter") this.onClick([this.x, this.y]);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** Writes text that can be read on anything. */
export function label(pen, text, left, top, ink, halo = "#fff") {
  Object.assign(pen, { lineWidth: 4, strokeStyle: halo, fillStyle: ink });
  pen.strokeText(text, left, top);
  pen.fillText(text, left, top);
}

// The arrows move a canvas that was reached with Tab. After a click they stay with the queue.
document.addEventListener("focusin", ({ target }) => {
  if (target.matches("canvas")) target.dataset.keyed = target.matches(":focus-visible") ? "yes" : "";
});
