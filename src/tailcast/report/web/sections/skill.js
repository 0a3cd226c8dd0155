import { chart } from "../chart.js";
import { withUnits } from "../dom.js";

export function draw(view) {
  const { scores } = view.subject;
  const options = Object.keys(scores)
    .filter((name) => !scores[name].binned)
    .map((id) => ({ id, title: scores[id].title }));
  const metric = view.pick("metric", "Score", options, view.data.first)?.id ?? view.data.first;
  const { title, units, events, better } = scores[metric];
  const followsEvent = events.includes(view.event) && view.event !== "";
  const own = events.map((id) => ({ id, title: id || "All cases" }));
  const event = followsEvent ? view.event : view.pick("of", "Of", own).id;
  const ideal = typeof better === "number" ? better : undefined;
  const direction = ideal === undefined ? better && `${better} is better` : `${ideal} is ideal`;
  const y = { title: [withUnits(title, units), direction].filter(Boolean).join(", "), ideal };
  y.zero = better === "lower" && view.subject.leads.length > 2;
  const context = view.context(["region", "lead", followsEvent && "event"]);
  return { ...chart(view, [view.byLead(metric, event, y)]), context };
}
