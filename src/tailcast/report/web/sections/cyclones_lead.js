import { chart } from "../chart.js";
import { withUnits } from "../dom.js";

const IDEALS = { zero: 0, one: 1 };

export function draw(view) {
  const { scores } = view.subject;
  const byLead = (id) =>
    scores[id].events.includes("") &&
    view.everyModel.some((model) =>
      view.score(id, "", model, null).y.slice(0, -1).some(Number.isFinite),
    );
  const offered = Object.keys(scores)
    .filter((id) => id !== "mae" && byLead(id))
    .map((id) => ({ id, title: scores[id].title }));
  const usual = "bias" in scores ? "bias" : "along_track_bias";
  const beside = view.pick("metric", "Beside it", offered, usual);
  const panels = ["mae", ...(beside ? [beside.id] : [])].map((metric) => {
    const { title, units, better } = scores[metric];
    const y = { title: withUnits(view.subject.title, units), ideal: IDEALS[better] };
    return { title, ...view.byLead(metric, "", { ...y, zero: better === "lower" }) };
  });
  return chart(view, panels);
}
