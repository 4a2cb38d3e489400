// Draws rows on a canvas, and finds the row under the pointer.

const [POINT, LINE, RING] = [0, 1, 2];
const ABOVE = 2; // The highest rank, as in legend.py.
const SIZE_BY_RANK = [0.75, 1, 1.15];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Returns the points of the rows in `order`, side by side in memory, where they draw fastest.
function gatherPoints({ x, y, kinds, firstPart, firstVertex }, shapeOf, classOf, order) {
  const visit = (each) => {
    let n = 0;
    for (let i = 0; i < order.length; i++) {
      const shape = shapeOf[order[i]];
      for (let part = firstPart[shape]; part < firstPart[shape + 1]; part++) {
        if (kinds[part] === POINT) each(n++, firstVertex[part], order[i]);
      }
    }
    return n;
  };
  const n = visit(() => null);
  const [xs, ys] = [new Float64Array(n), new Float64Array(n)];
  const [rows, classes] = [new Int32Array(n), new Int32Array(n)];
  visit((at, vertex, row) => {
    xs[at] = x[vertex];
    ys[at] = y[vertex];
    rows[at] = row;
    classes[at] = classOf[row];
  });
  return { xs, ys, rows, classes };
}

// Lays a symbol (see Picture.symbol) over an image's pixels.
function stamp(pixels, width, pixel, symbol) {
  const px = pixel % width;
  for (let s = 0; s < symbol.length; s += 3) {
    const at = pixel + symbol[s + 1] * width + symbol[s];
    if (at < 0 || at >= pixels.length || px + symbol[s] < 0 || px + symbol[s] >= width) continue;
    const over = symbol[s + 2];
    const under = pixels[at];
    if (under === 0 || over >>> 24 === 255) {
      pixels[at] = over;
      continue;
    }
    const alpha = (over >>> 24) + (((under >>> 24) * (256 - (over >>> 24))) >> 8);
    const share = (((over >>> 24) << 8) / alpha) | 0;
    const redBlue = Math.imul(over & 0xff00ff, share) + Math.imul(under & 0xff00ff, 256 - share);
    const green = (over & 0xff00) * share + (under & 0xff00) * (256 - share);
    pixels[at] = (alpha << 24) | ((redBlue >>> 8) & 0xff00ff) | ((green >>> 8) & 0xff00);
  }
}

// One drawing of a scene: its shapes, each row's shape and class, the legend's entries, the rows
// in drawing order and their points. Vertex (x, y) lands on pixel (ax * x + bx, ay * y + by).
class Picture {
  constructor(canvas, view, scene) {
    Object.assign(this, view, scene);
    this.width = canvas.width;
    this.height = canvas.height;
    this.context = canvas.getContext("2d");
    this.drawn = [];
    if (!this.shapes.onlyPoints) this.drawOutlines();
    if (this.points.rows.length) this.drawPoints();
  }

  pixelBox(shape) {
    const { boxes } = this.shapes;
    const { ax, bx, ay, by } = this;
    const at = 4 * shape;
    return [
      ax * boxes[at] + bx,
      ay * boxes[at + 3] + by,
      ax * boxes[at + 2] + bx,
      ay * boxes[at + 1] + by,
    ];
  }

  // Makes a shape's parts of one kind the current path, and says if there are any.
  trace(shape, kind) {
    const { x, y, kinds, firstPart, firstVertex } = this.shapes;
    const { context, ax, bx, ay, by } = this;
    let found = false;
    for (let part = firstPart[shape]; part < firstPart[shape + 1]; part++) {
      if (kinds[part] !== kind) continue;
      if (!found) context.beginPath();
      found = true;
      const last = firstVertex[part + 1] - 1;
      let [lastX, lastY] = [ax * x[firstVertex[part]] + bx, ay * y[firstVertex[part]] + by];
      context.moveTo(lastX, lastY);
      for (let i = firstVertex[part] + 1; i <= last; i++) {
        const px = ax * x[i] + bx;
        const py = ay * y[i] + by;
        if (i < last && Math.abs(px - lastX) + Math.abs(py - lastY) < 0.7) continue;
        context.lineTo((lastX = px), (lastY = py));
      }
    }
    return found;
  }

  drawOutlines() {
    const { context, ratio, shapeOf } = this;
    for (const row of this.order) {
      const [left, top, right, bottom] = this.pixelBox(shapeOf[row]);
      if (right >= 0 && bottom >= 0 && left <= this.width && top <= this.height)
        this.drawn.push(row);
    }
    const weight = ratio * clamp(14 / Math.sqrt(this.drawn.length), 0.3, 1);
    context.lineJoin = context.lineCap = "round";
    for (const kind of [RING, LINE].filter((each) => this.shapes.kinds.includes(each))) {
      for (const row of this.drawn) {
        const { colour, rank } = this.entries[this.classOf[row]];
        const [left, top, right, bottom] = this.pixelBox(shapeOf[row]);
        const size = Math.max(right - left, bottom - top) / ratio;
        context.fillStyle = colour;
        if (size < 2.5) {
          // A parcel seen from afar would fade to nothing.
          const side = Math.ceil(ratio * Math.max(size, this.drawn.length < 5000 ? 4 : 2));
          context.fillRect(
            Math.round((left + right - side) / 2),
            Math.round((top + bottom - side) / 2),
            side,
            side,
          );
        } else if (this.trace(shapeOf[row], kind)) {
          if (kind === RING) context.fill("evenodd");
          context.strokeStyle = kind === RING && size > 6 ? "#ffffff" : colour;
          context.lineWidth =
            kind === RING ? weight : (ratio / 2 + 2.5 * weight) * SIZE_BY_RANK[rank];
          context.stroke();
        }
      }
    }
  }

  // Stamps symbols straight into pixels, and only the top one of those that share a pixel.
  drawPoints() {
    const { xs, ys, classes } = this.points;
    const { width, height, ax, bx, ay, by, entries } = this;
    const places = new Int32Array(xs.length).fill(-1);
    const top = (this.top = new Int32Array(width * height).fill(-1));
    let n = 0;
    let marked = 0;
    for (let i = 0; i < xs.length; i++) {
      const px = ax * xs[i] + bx;
      const py = ay * ys[i] + by;
      if (px < 0 || py < 0 || px >= width || py >= height) continue;
      top[(places[i] = (py | 0) * width + (px | 0))] = i;
      n++;
      if (entries[classes[i]].rank === ABOVE) marked++;
    }
    // A few marked rows in a crowd are sized by their own number, or they would be lost in it.
    const fitting = (count) => this.ratio * clamp(14 * count ** -0.2, 0.8, 6.5);
    this.radii = SIZE_BY_RANK.map((size) => size * fitting(n));
    this.radii[ABOVE] = Math.max(this.radii[ABOVE], 0.65 * fitting(marked));
    const symbols = this.entries.map((entry) => this.symbol(entry));
    const image = new ImageData(width, height);
    const pixels = new Int32Array(image.data.buffer);
    for (let i = 0; i < places.length; i++) {
      if (places[i] >= 0 && top[places[i]] === i)
        stamp(pixels, width, places[i], symbols[classes[i]]);
    }
    const sheet = Object.assign(document.createElement("canvas"), { width, height });
    sheet.getContext("2d").putImageData(image, 0, 0);
    this.context.drawImage(sheet, 0, 0);
  }

  // Returns a class's disc as runs of three numbers: x and y offsets, and a pixel.
  symbol({ colour, rank }) {
    const radius = this.radii[rank];
    const rgb = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    const rimmed = radius > 2.4 * this.ratio;
    const reach = Math.ceil(radius);
    const symbol = [];
    for (let dy = -reach; dy <= reach; dy++) {
      for (let dx = -reach; dx <= reach; dx++) {
        const depth = radius - Math.hypot(dx, dy);
        const shade = rimmed ? 0.72 + 0.28 * clamp(depth + 0.5 - this.ratio, 0, 1) : 1;
        const alpha = Math.round(255 * clamp(depth + 0.5, 0, 1));
        const [red, green, blue] = rgb.map((c) => c * shade);
        if (alpha > 8) symbol.push(dx, dy, (alpha << 24) | (blue << 16) | (green << 8) | red);
      }
    }
    return Int32Array.from(symbol);
  }

  radiusOf(row) {
    return this.radii?.[this.entries[this.classOf[row]].rank] ?? 0;
  }

  // Returns the row at a pixel, or -1.
  find(px, py) {
    const row = this.top ? this.findPoint(px | 0, py | 0) : -1;
    return row >= 0 ? row : this.findOutline(px, py);
  }

  findPoint(px, py) {
    const reach = Math.ceil(this.radii[ABOVE] + 4 * this.ratio);
    let [best, bestScore] = [-1, reach];
    for (let y = Math.max(py - reach, 0); y <= Math.min(py + reach, this.height - 1); y++) {
      for (let x = Math.max(px - reach, 0); x <= Math.min(px + reach, this.width - 1); x++) {
        const row = this.points.rows[this.top[y * this.width + x]];
        if (row === undefined) continue;
        const distance = Math.hypot(x - px, y - py);
        const { rank } = this.entries[this.classOf[row]];
        const score = distance - (distance <= this.radii[rank] ? 100 * rank : 0);
        if (score < bestScore) [best, bestScore] = [row, score];
      }
    }
    return best;
  }

  findOutline(px, py) {
    const { context, shapeOf } = this;
    const reach = 4 * this.ratio;
    context.lineWidth = 2 * reach;
    let [near, inside] = [-1, -1];
    for (let i = this.drawn.length - 1; i >= 0; i--) {
      const row = this.drawn[i];
      const [left, top, right, bottom] = this.pixelBox(shapeOf[row]);
      if (px < left - reach || px > right + reach || py < top - reach || py > bottom + reach)
        continue;
      if (this.trace(shapeOf[row], LINE) && context.isPointInStroke(px, py)) return row;
      if (inside < 0 && this.trace(shapeOf[row], RING) && context.isPointInPath(px, py, "evenodd"))
        inside = row;
      if (near < 0 && Math.max(right - left, bottom - top) < reach) near = row;
    }
    return inside < 0 ? near : inside;
  }
}
