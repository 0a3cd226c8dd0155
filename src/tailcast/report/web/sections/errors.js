import { withUnits } from "../dom.js";
import { maps, thinning } from "../map.js";

export function draw(view) {
  const { places, leads } = view.data;
  const layer = view.pick("metric", "Score", view.data.maps);
  const scale = { ...layer, title: withUnits(layer.title, view.subject.units) };
  const panels = view.models.map((model) => {
    const values = layer.at.at(model.index, leads.indexOf(view.lead));
    return { title: model.name, model, places, values, scale };
  });
  return { ...maps(view, panels), context: view.context() + thinning(places) };
}
