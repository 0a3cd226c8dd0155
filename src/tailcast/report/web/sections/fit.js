import { chart } from "../chart.js";
import { withUnits } from "../dom.js";
import { maps } from "../map.js";

export function draw(view) {
  const { places, years } = view.data;
  const units = view.subject.scores.threshold?.units;
  const tail = view.pick("tail", "Tail", view.data.tails);
  const offered = places
    ? [...tail.levels, { id: "xi", title: "Shape alone" }, { id: "curves", title: "Curves" }]
    : [{ id: "curves" }];
  const shown = view.pick("show", "Show", offered, "10");
  if (shown.id !== "curves") {
    const panel = (title, layer, own) => ({
      title,
      places,
      values: layer.at.at(),
      scale: { ...layer, title: own },
    });
    const level = shown.at ? [panel(shown.title, shown, withUnits(view.subject.title, units))] : [];
    return maps(view, [...level, panel("Tail shape", tail.xi, "ξ")]);
  }
  const [model] = view.everyModel;
  const levels = view.across(
    "return_level",
    years.map((n) => `${tail.id} ${n}-year`),
    model,
  );
  const panels = [
    {
      title: "Return level",
      x: { title: "Return period (years)", log: true, ticks: years },
      y: { title: withUnits(view.subject.title, units), digits: 4 },
      series: [{ ...levels, x: years }],
    },
  ];
  return { ...chart(view, [...panels, ...diagnostics(tail, model, units)]), legend: [] };
}

function diagnostics({ thresholds, where }, model, units) {
  if (!thresholds) return [];
  const [at, xi, low, high, excess] = Object.values(thresholds).map((values) => values.at());
  const x = { title: withUnits(where === "all" ? "Threshold" : `Threshold at ${where}`, units) };
  return [
    {
      title: "Is the shape stable?",
      x,
      y: { title: "ξ", ideal: 0 },
      series: [{ model, x: at, y: xi, low, high }],
    },
    {
      title: "Is the excess linear?",
      x,
      y: { title: withUnits("Mean excess", units) },
      series: [{ model, x: at, y: excess }],
    },
  ];
}
