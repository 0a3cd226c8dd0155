import { chart } from "../chart.js";
import { withUnits } from "../dom.js";

export function draw(view) {
  const { storms, truth, at, leads } = view.data;
  const storm = view.pick("which", "Storm", storms);
  const lead = leads.indexOf(view.lead);
  const forecasts = view.models.map((model) => {
    const [y, low, high] = [0, 1, 2].map((part) => at.at(part, model.index, storm.index, lead));
    return { model, x: storm.times, y, ...(model.members > 1 && { low, high }), bare: true };
  });
  const quantity = withUnits(view.subject.title, view.subject.units);
  const panels = [
    {
      title: storm.points > 1 ? `The ${storm.points} hardest-hit points` : "The hardest-hit point",
      span: 2,
      x: { title: "Valid time (UTC)", date: true },
      y: { title: quantity, digits: 4 },
      series: [
        ...forecasts,
        { model: view.truth, x: storm.times, y: truth.at(storm.index), width: 3 },
      ],
    },
  ];
  if (storm.map) {
    const { places, layer } = storm.map;
    const scale = { ...layer, title: quantity };
    panels.push({
      title: "The truth at the peak",
      places,
      values: layer.at.at(),
      scale,
      rings: storm.hit,
    });
  }
  return { ...chart(view, panels, { height: 290 }), finding: storm.words[lead] };
}
