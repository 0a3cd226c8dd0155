// The inverse of packing.py.

/** A block of numbers with named positions left to the caller. */
class Tensor {
  constructor(numbers, offset, shape) {
    Object.assign(this, { numbers, offset, shape });
  }

  /** One number; or, with `null` for one index, a list along it; or, with too few, all the rest. */
  at(...index) {
    let start = this.offset;
    let size = this.shape.reduce((a, b) => a * b, 1);
    let along = null;
    for (const [axis, position] of index.entries()) {
      size /= this.shape[axis];
      if (position === null) along = { length: this.shape[axis], step: size };
      else start += position * size;
    }
    if (!along && index.length === this.shape.length) return this.numbers[start];
    const { length, step } = along ?? { length: size, step: 1 };
    const list = new Array(length); // A loop: Array.from is several times as slow.
    for (let i = 0; i < length; i++) list[i] = this.numbers[start + i * step];
    return list;
  }
}

function decode(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

function inflate(id) {
  const bytes = decode(document.getElementById(id).textContent);
  const stream = new Response(bytes).body;
  return new Response(stream.pipeThrough(new DecompressionStream("deflate")));
}

function revive(item, numbers) {
  if (item === null || typeof item !== "object") return item;
  if (typeof item.$offset === "number") return new Tensor(numbers, item.$offset, item.shape);
  for (const key of Object.keys(item)) {
    if (key !== "findings") item[key] = revive(item[key], numbers);
  }
  return item;
}

export async function loadData() {
  const [data, buffer] = await Promise.all([
    inflate("packed-text").json(),
    inflate("packed-numbers").arrayBuffer(),
  ]);
  const planes = new Uint8Array(buffer);
  const size = planes.length / 3;
  const bits = new Uint32Array(size);
  for (let i = 0; i < size; i++) {
    bits[i] = (planes[i] << 8) | (planes[size + i] << 16) | (planes[2 * size + i] << 24);
  }
  return revive(data, new Float32Array(bits.buffer));
}

/** The page's policy admits this script by its hash. */
export async function loadPlotly() {
  const script = document.createElement("script");
  script.textContent = await inflate("packed-plotly").text();
  document.head.append(script);
}
