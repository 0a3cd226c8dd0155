import { chart } from "../chart.js";

export function draw(view) {
  const ensembles = view.models.filter(({ members }) => members > 1);
  const ratio = { title: "Spread ÷ error", ideal: 1, zero: true };
  const histograms = view.data.rank_histogram ? ensembles.map((model) => ranks(view, model)) : [];
  const panels = [
    { title: "Spread against error", ...view.byLead("spread_skill", "", ratio, ensembles) },
    ...histograms,
  ];
  return chart(view, panels, { shared: true, narrowest: 260, height: 200 });
}

function ranks(view, model) {
  const { x, y } = view.curveOf("rank_histogram", model);
  const shares = y.filter((share) => !Number.isNaN(share));
  return {
    title: model.name,
    x: { title: "Rank of the truth among members" },
    y: { title: "Frequency ÷ chance", ideal: 1, zero: true },
    series: [{ model, x, y: shares.map((share) => share * shares.length), bars: true }],
  };
}
