// Draws rows on a canvas, and finds the row under the pointer.

const [POINT, LINE, RING] = [0, 1, 2];
const SIZE_BY_RANK = [0.75, 1, 1.15];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// One drawing of some rows. A vertex (x, y) lands on pixel (ax * x + bx, ay * y + by).
class Picture {
  constructor(canvas, view, shapes, shapeOf, order, classOf, entries) {
    Object.assign(this, view, { shapes, shapeOf, order, classOf, entries });
    this.width = canvas.width;
    this.height = canvas.height;
    this.context = canvas.getContext("2d");
    this.drawn = [];
    if (!shapes.onlyPoints) this.drawOutlines();
    if (shapes.kinds.includes(POINT)) this.drawPoints();
  }

  pixelBox(shape) {
    const { boxes } = this.shapes;
    const { ax, bx, ay, by } = this;
    const at = 4 * shape;
    return [ax * boxes[at] + bx, ay * boxes[at + 3] + by, ax * boxes[at + 2] + bx, ay * boxes[at + 1] + by];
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
      if (right >= 0 && bottom >= 0 && left <= this.width && top <= this.height) this.drawn.push(row);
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
          context.fillRect(Math.round((left + right - side) / 2), Math.round((top + bottom - side) / 2), side, side);
        } else if (this.trace(shapeOf[row], kind)) {
          if (kind === RING) context.fill("evenodd");
          context.strokeStyle = kind === RING && size > 6 ? "#ffffff" : colour;
          context.lineWidth = kind === RING ? weight : (ratio / 2 + 2.5 * weight) * SIZE_BY_RANK[rank];
          context.stroke();
        }
      }
    }
  }

  // Stamps symbols straight into pixels, and only the top one of those that share a pixel.
  drawPoints() {
    const { x, y, kinds, firstPart, firstVertex } = this.shapes;
    const { width, height, ax, bx, ay, by, order, shapeOf, classOf, entries } = this;
    let most = 0;
    for (const row of order) most += firstPart[shapeOf[row] + 1] - firstPart[shapeOf[row]];
    const pixels = new Int32Array(most);
    const rows = new Int32Array(pixels.length);
    const top = (this.top = new Int32Array(width * height).fill(-1));
    let [n, marked] = [0, 0];
    for (let i = 0; i < order.length; i++) {
      const row = order[i];
      for (let part = firstPart[shapeOf[row]]; part < firstPart[shapeOf[row] + 1]; part++) {
        const px = ax * x[firstVertex[part]] + bx;
        const py = ay * y[firstVertex[part]] + by;
        if (kinds[part] !== POINT || px < 0 || py < 0 || px >= width || py >= height) continue;
        top[(pixels[n] = (py | 0) * width + (px | 0))] = rows[n++] = row;
        if (entries[classOf[row]].rank === 2) marked++;
      }
    }
    // A few marked rows in a crowd are sized by their own number, or they would be lost in it.
    const fitting = (count) => this.ratio * clamp(14 * count ** -0.2, 0.8, 6.5);
    this.radii = SIZE_BY_RANK.map((size) => size * fitting(n));
    this.radii[2] = Math.max(this.radii[2], 0.65 * fitting(marked));
    const symbols = this.entries.map((entry) => this.symbol(entry));
    const image = new ImageData(width, height);
    const data = image.data;
    for (let i = 0; i < n; i++) {
      if (top[pixels[i]] !== rows[i]) continue;
      const symbol = symbols[classOf[rows[i]]];
      const px = pixels[i] % width;
      for (let s = 0; s < symbol.length; s += 6) {
        const at = 4 * (pixels[i] + symbol[s + 1] * width + symbol[s]);
        if (at < 0 || at >= data.length || px + symbol[s] < 0 || px + symbol[s] >= width) continue;
        const alpha = symbol[s + 5] + (data[at + 3] * (255 - symbol[s + 5])) / 255;
        const share = symbol[s + 5] / alpha;
        for (let c = 0; c < 3; c++) data[at + c] += share * (symbol[s + 2 + c] - data[at + c]);
        data[at + 3] = alpha;
      }
    }
    const sheet = Object.assign(document.createElement("canvas"), { width, height });
    sheet.getContext("2d").putImageData(image, 0, 0);
    this.context.drawImage(sheet, 0, 0);
  }

  // Returns a class's disc as runs of six numbers: x and y offsets, red, green, blue and alpha.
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
        if (alpha > 8) symbol.push(dx, dy, ...rgb.map((c) => c * shade), alpha);
      }
    }
    return Int16Array.from(symbol);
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
    const reach = Math.ceil(this.radii[2] + 4 * this.ratio);
    let [best, bestScore] = [-1, reach];
    for (let y = Math.max(py - reach, 0); y <= Math.min(py + reach, this.height - 1); y++) {
      for (let x = Math.max(px - reach, 0); x <= Math.min(px + reach, this.width - 1); x++) {
        const row = this.top[y * this.width + x];
        if (row < 0) continue;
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
      if (px < left - reach || px > right + reach || py < top - reach || py > bottom + reach) continue;
      if (this.trace(shapeOf[row], LINE) && context.isPointInStroke(px, py)) return row;
      if (inside < 0 && this.trace(shapeOf[row], RING) && context.isPointInPath(px, py, "evenodd")) inside = row;
      if (near < 0 && Math.max(right - left, bottom - top) < reach) near = row;
    }
    return inside < 0 ? near : inside;
  }
}
