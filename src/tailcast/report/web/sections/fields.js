import { withUnits } from "../dom.js";
import { maps, thinning } from "../map.js";

export function draw(view) {
  const { places, leads, truth, forecasts } = view.data;
  const forms = [
    { id: "member", title: "One member" },
    { id: "mean", title: "The mean" },
  ].slice(0, forecasts.shape[0]);
  const form = forms.indexOf(view.pick("form", "Of an ensemble, show", forms));
  const scale = { ...truth, title: withUnits(view.subject.title, view.subject.units) };
  const drawn = view.models.map((model) => {
    const values = forecasts.at(form, model.index, leads.indexOf(view.lead));
    return { title: model.name, model, places, values, scale };
  });
  const figure = maps(view, [{ title: "Truth", places, values: truth.at.at(), scale }, ...drawn]);
  return { ...figure, context: view.context() + thinning(places) };
}
