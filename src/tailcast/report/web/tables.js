// Tables of scores with their intervals.

import { element, number } from "./dom.js";

const COMPACT = new Intl.NumberFormat("en", {
  notation: "compact",
  minimumSignificantDigits: 4,
  maximumSignificantDigits: 4,
});

/** Large sums are shortened: the page does not keep their last digits. */
export function figure(value) {
  return Math.abs(value) >= 1e5 ? COMPACT.format(value).replace("-", "−") : number(value);
}

export function percent(share) {
  if (Number.isNaN(share)) return "–";
  const size = Math.abs(100 * share);
  return `${share < 0 ? "−" : ""}${size.toFixed(size && size < 9.95 ? 1 : 0)}%`;
}

export function scoreCell({ y, low, high }, format = figure) {
  const interval = low < high ? [element("small", {}, `${format(low)} to ${format(high)}`)] : [];
  return element("td", { className: "number" }, format(y), ...interval);
}

export function heading(scope, content, detail = "") {
  const className = scope === "col" ? "number" : "";
  return element("th", { scope, className }, ...content, element("small", {}, detail));
}

/** `groups` are lists of rows, each a list of cells. */
export function table(label, heads, ...groups) {
  const row = (cells) => element("tr", {}, ...cells);
  const whole = element(
    "table",
    { className: "plain intervals" },
    element("thead", {}, row([element("th"), ...heads])),
    ...groups.map((rows) => element("tbody", {}, ...rows.map(row))),
  );
  return element(
    "div",
    { className: "scroll", tabIndex: 0, role: "group", ariaLabel: label },
    whole,
  );
}
