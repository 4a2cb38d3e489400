// Reads what packing.py writes.
// These scripts pass through Jinja: an opening brace may not be followed by a brace, % or #.

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpackIntegers({ n, differences, bytes }, Type = Int32Array) {
  const planes = await inflate(bytes);
  const values = new Type(n);
  const top = planes.length - n;
  for (let i = 0, last = 0; i < n; i++) {
    let unsigned = 0;
    for (let at = top + i; at >= 0; at -= n) unsigned = unsigned * 256 + planes[at];
    const value = planes[i] & 1 ? -(unsigned + 1) / 2 : unsigned / 2;
    values[i] = last = differences ? last + value : value;
  }
  return values;
}

// Returns where each run starts, given the runs' lengths, and last where they all end.
function offsets(lengths) {
  const starts = new Int32Array(lengths.length + 1);
  for (let i = 0; i < lengths.length; i++) starts[i + 1] = starts[i] + lengths[i];
  return starts;
}

// Returns the vertices in the plane of the map's CRS, with the parts and shapes that they form.
async function unpackShapes({ packed, box, step }, crs) {
  const [x, y, sizes, kinds, parts] = await Promise.all([
    unpackIntegers(packed.x, Float64Array),
    unpackIntegers(packed.y, Float64Array),
    ...[packed.sizes, packed.kinds, packed.parts].map((each) => unpackIntegers(each)),
  ]);
  const [west, south] = box[0];
  for (let i = 0; i < x.length; i++) {
    const point = crs.project({ lng: west + x[i] * step, lat: south + y[i] * step });
    x[i] = point.x;
    y[i] = point.y;
  }
  const firstVertex = offsets(sizes);
  const firstPart = offsets(parts);
  const onlyPoints = x.length === sizes.length;
  const boxes = new Float64Array(onlyPoints ? 0 : 4 * parts.length);
  for (let shape = 0; 4 * shape < boxes.length; shape++) {
    let [left, bottom, right, top] = [Infinity, Infinity, -Infinity, -Infinity];
    for (let i = firstVertex[firstPart[shape]]; i < firstVertex[firstPart[shape + 1]]; i++) {
      left = Math.min(left, x[i]);
      right = Math.max(right, x[i]);
      bottom = Math.min(bottom, y[i]);
      top = Math.max(top, y[i]);
    }
    boxes.set([left, bottom, right, top], 4 * shape);
  }
  return { x, y, kinds, firstVertex, firstPart, boxes, onlyPoints };
}

function writeNumber(value) {
  if (value !== 0 && (Math.abs(value) < 1e-5 || Math.abs(value) >= 1e15)) {
    return value.toExponential();
  }
  const useGrouping = Math.abs(value) >= 1e4; // A year takes no comma.
  return value.toLocaleString("en-US", { maximumSignificantDigits: 15, useGrouping });
}

// Returns a function from a row to its text in one line of the tooltip.
async function unpackField({ integers, decimals, text }, isLabel) {
  if (integers) {
    const values = await unpackIntegers(integers, Float64Array);
    return (row) => (isLabel ? String : writeNumber)(values[row]);
  }
  if (decimals) {
    const [mantissa, exponent, gaps] = await Promise.all([
      unpackIntegers(decimals.mantissa, Float64Array),
      unpackIntegers(decimals.exponent, Int16Array),
      unpackIntegers(decimals.gaps, Uint8Array),
    ]);
    return (row) => (gaps[row] ? "Missing" : writeNumber(+`${mantissa[row]}e${exponent[row]}`));
  }
  const codes = await unpackIntegers(text.codes);
  const labels = JSON.parse(new TextDecoder().decode(await inflate(text.labels)));
  return (row) => labels[codes[row]] ?? "Missing";
}
