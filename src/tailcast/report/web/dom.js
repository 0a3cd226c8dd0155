// Elements and text. Users' names only ever become text nodes.

export function element(tag, properties = {}, ...children) {
  const { style = {}, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  node.append(...children);
  return node;
}

/** A finding's text, whose model names stand between Unicode isolates. */
export function sentence(text, colourOf) {
  return text.split(/\u2068(.*?)\u2069/s).map((part, i) => {
    const name = () => ({ className: "name", style: { "--model": colourOf(part) } });
    return i % 2 ? element("bdi", name(), part) : part;
  });
}

export function keyed({ name, colour, glyph }) {
  const swatch = { className: "swatch", ariaHidden: "true", style: { color: colour } };
  return [element("span", swatch, glyph), element("bdi", { title: name }, name)];
}

export function dropdown(key, label, options, chosen, onchange) {
  const items = options.map(({ id, title }) => new Option(title, id, false, id === chosen));
  const select = element("select", { name: key, onchange: () => onchange(select.value) }, ...items);
  return element("label", { className: "control" }, element("span", {}, label), select);
}

/** Replace a node's children, and leave the keyboard on the control of the same name. */
export function refill(node, children) {
  const focused = node.contains(document.activeElement) ? document.activeElement.name : null;
  node.replaceChildren(...children);
  const controls = [...node.querySelectorAll("[name]")];
  controls.find((control) => control.name === focused)?.focus({ preventScroll: true });
}

const formats = new Map();

export function number(value, digits = 3) {
  if (Number.isNaN(value)) return "–";
  if (!Number.isFinite(value)) return "unbounded";
  const shown =
    Math.abs(value) >= 10 ** digits ? Math.floor(Math.log10(Math.abs(value))) + 1 : digits;
  if (!formats.has(shown)) {
    const significant = Math.min(shown, 21);
    const options = {
      minimumSignificantDigits: significant,
      maximumSignificantDigits: significant,
    };
    formats.set(shown, new Intl.NumberFormat("en", options));
  }
  return value === 0 ? "0" : formats.get(shown).format(value).replace("-", "−");
}

export function withUnits(title, units) {
  return units ? `${title} (${units})` : title;
}

export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
