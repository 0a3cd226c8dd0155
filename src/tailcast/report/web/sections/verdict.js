// The verdict is words, with the main scores beside them.

import { element, keyed, number } from "../dom.js";

export function draw(view) {
  const { average, tail } = view.data;
  const columns = [
    ["On average", average, ""],
    ["In the tail", tail, view.event],
    ["Rare events", "occurrence_ratio", view.event],
  ].filter(([, metric, event]) => view.subject.scores[metric]?.events.includes(event));
  const context = view.data.context ?? view.context(["region", "lead"]);
  return { context, node: () => (columns.length ? table(view, columns) : "") };
}

function table(view, columns) {
  const { scores } = view.subject;
  const [, metric, event] = columns[0];
  const sign = scores[metric].better === "higher" ? -1 : 1;
  const value = (model) => sign * view.score(metric, event, model).y;
  const models = view.models
    .filter((model) => !Number.isNaN(value(model)))
    .sort((a, b) => value(a) - value(b));
  const short = { twcrps: "twCRPS", occurrence_ratio: "observed ÷ forecast" };
  const heads = columns.map(([title, name]) => {
    const detail = [short[name] ?? scores[name].title, scores[name].units]
      .filter(Boolean)
      .join(", ");
    return element(
      "th",
      { className: "number", scope: "col" },
      title,
      element("small", {}, detail),
    );
  });
  const rows = models.map((model) => {
    const cells = columns.map(([, name, of]) =>
      element("td", { className: "number" }, number(view.score(name, of, model).y)),
    );
    return element("tr", {}, element("th", { scope: "row" }, ...keyed(model)), ...cells);
  });
  const head = element("thead", {}, element("tr", {}, element("td"), ...heads));
  return element("table", { className: "plain league" }, head, element("tbody", {}, ...rows));
}
