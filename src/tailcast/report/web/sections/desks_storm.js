import { chart } from "../chart.js";
import { capital, withUnits } from "../dom.js";
import { traded } from "./desks.js";

export function draw(view) {
  const { site, units, strategies, times, wind, output, bids } = view.data;
  const offered = traded(strategies).map((id) => ({ id, title: capital(id) }));
  const strategy = strategies.indexOf(view.pick("strategy", "Bid", offered, "calibrated").id);
  const line = (model, y) => ({ model, x: times, y, bare: true });
  const truth = (values) => ({ ...line(view.truth, values.at()), width: 3 });
  const x = { title: "Time (UTC)", date: { tickformat: "%-d %b", dtick: 864e5 } };
  const panels = [
    { title: "Wind", x, y: { title: "At the hub (m/s)", zero: true }, series: [truth(wind)] },
    {
      title: "Output and bids",
      x,
      y: { title: units ? withUnits("Each period", units) : "Share of capacity", zero: true },
      series: [
        truth(output),
        ...view.models.map((model) => line(model, bids.at(model.index, strategy))),
      ],
    },
  ];
  return { ...chart(view, panels), context: `${view.context()} · ${site}` };
}
