import { chart } from "../chart.js";
import { withUnits } from "../dom.js";
import { maps, thinning } from "../map.js";

const FEWEST_POINTS = 30; // With fewer, the means say more than a map.

export function draw(view) {
  const { data, subject } = view;
  const tail = Math.max(data.tails.indexOf(view.event.startsWith("<") ? "lower" : "upper"), 0);
  const level = `${data.years}-year level`;
  const offered = [
    { id: "xi", title: "Maps of the shape, ξ" },
    { id: "level", title: `Maps of the ${level}` },
    { id: "means", title: "Area means" },
  ].filter(({ id }) => id === "means" || data.maps?.[id]);
  const few = !data.places?.regular && (data.places?.lat.length ?? 0) < FEWEST_POINTS;
  const { id } = view.pick("show", "Show", offered, few ? "means" : "xi");
  const context = `${view.context(["region", "lead"])} · ${data.tails[tail]} tail`;
  if (id === "means") return { ...means(view, data.tails[tail], level), context };

  const { truth, gap } = data.maps[id][tail];
  const { places } = data;
  const lead = data.leads.indexOf(view.lead);
  const quantity = id === "xi" ? "Shape, ξ" : withUnits(level, subject.units);
  const scale = { ...gap, title: "Model less truth" };
  const figure = maps(view, [
    { title: "Truth", places, values: truth.at.at(lead), scale: { ...truth, title: quantity } },
    ...view.models.map((model) => ({
      title: `${model.name} − truth`,
      model,
      places,
      values: gap.at.at(model.index, lead),
      scale,
    })),
  ]);
  return { ...figure, context: context + thinning(places) };
}

function means(view, tail, level) {
  const panel = (title, metric, event, units) => ({
    title,
    x: { title: withUnits("Model less truth", units), ideal: 0 },
    dots: view.dots(metric, event),
  });
  return chart(view, [
    panel("Shape ξ, mean", "xi_gap", tail),
    panel("Shape ξ, median", "xi_gap_median", tail),
    panel(level, "return_level_gap", `${tail} ${view.data.years}-year`, view.subject.units),
  ]);
}
