import { chart } from "../chart.js";
import { capital, element, keyed, withUnits } from "../dom.js";
import { heading, scoreCell, table } from "../tables.js";

export function draw(view) {
  const { metrics, variables, leads, at, context, protocol } = view.data;
  const metric = view.pick("metric", "Score", metrics, "mae");
  const lead = view.subject.leads[view.lead].id;
  const rows = variables.flatMap((variable, position) => {
    const cells = view.models.map((model) => {
      const place = [metrics.indexOf(metric), position, model.index, leads.indexOf(lead)];
      const [y, low, high, storms, side] = at.at(null, ...place);
      return { model, y, low, high, storms, side };
    });
    return variable.id in metric.units ? [{ variable, cells }] : [];
  });
  const panels = rows.map(({ variable, cells }) => ({
    title: capital(variable.title),
    x: { title: withUnits(metric.title, metric.units[variable.id]) },
    dots: cells,
  }));
  const picture = chart(view, panels); // For download.
  if (!picture.plot) return { ...picture, context, finding: view.unsaid };
  return {
    plot: picture.plot,
    node: () => scorecard(view, metric, rows),
    below: [element("ul", { className: "terms" }, element("li", {}, protocol))],
    rows: () => rows.flatMap((row) => rowsOf(row, metric, lead)),
    context: `${context} · ${view.leadText(view.lead)}`,
    finding: view.unsaid,
  };
}

function scorecard(view, metric, rows) {
  const { reference } = view.data;
  const heads = view.models.map((model) => {
    const role = model.name === reference && view.everyModel.length > 1 && "reference";
    const size = model.members > 1 && `${model.members} members`;
    return heading("col", keyed(model), [role, size].filter(Boolean).join(", "));
  });
  const lines = rows.map(({ variable, cells }) => {
    const storms = Math.max(0, ...cells.map((cell) => cell.storms || 0));
    const detail = [metric.units[variable.id], `${storms} storm${storms === 1 ? "" : "s"}`];
    const title = heading("row", [capital(variable.title)], detail.filter(Boolean).join(", "));
    return [title, ...cells.map((cell) => cellOf(cell, metric))];
  });
  const node = table(metric.title, heads, lines);
  node.style.maxWidth = `${16 + 11 * heads.length}rem`;
  return node;
}

function cellOf(cell, { better }) {
  if (Number.isNaN(cell.y)) return element("td", { className: "number absent" }, "not available");
  const gain = cell.side * { lower: -1, higher: 1 }[better];
  if (!gain) return scoreCell(cell);
  // In words: the scorecard's triangles would be taken for the marks of the models above.
  const [node, word] = [scoreCell(cell), gain > 0 ? "better" : "worse"];
  node.prepend(element("em", {}, word), " ");
  node.classList.add(word);
  return node;
}

function rowsOf({ variable, cells }, metric, lead) {
  return cells.map(({ model, y, low, high, storms, side }) => ({
    model: model.name,
    variable: variable.id,
    metric: metric.id,
    lead_hours: lead,
    value: y,
    low,
    high,
    units: metric.units[variable.id],
    storms,
    beyond_noise: Number.isNaN(side) ? "" : side !== 0,
  }));
}
