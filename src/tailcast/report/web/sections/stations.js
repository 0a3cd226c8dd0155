import { chart } from "../chart.js";
import { withUnits } from "../dom.js";

const PERIOD = 90; // Times shown at once.

export function draw(view) {
  const { stations, leads, times, truth, at, words } = view.data;
  const inRegion = view.subject.regions[view.region].id.replace(/^station:/, "");
  const station = view.pick("station", "Station", stations, inRegion);
  const [column, lead] = [stations.indexOf(station), leads.indexOf(view.lead)];
  const { first, last } = view.pick("period", "Period", periodsOf(times, station.peak));
  const x = times.slice(first, last);
  const forecasts = view.models.map((model) => {
    const [y, low, high] = [0, 1, 2].map((part) =>
      at.at(part, model.index, lead, null, column).slice(first, last),
    );
    return { model, x, y, ...(model.members > 1 && { low, high }), width: 1.4 };
  });
  const observed = {
    model: view.truth,
    x,
    y: truth.at(null, column).slice(first, last),
    width: 2.2,
  };
  const series = {
    title: station.title,
    span: 2,
    x: { title: "Valid time (UTC)", date: true },
    y: { title: withUnits(view.subject.title, view.subject.units), digits: 4 },
    series: [...forecasts, observed],
  };
  return {
    ...chart(view, [series, ...locator(view, station)], { height: 290 }),
    finding: words?.[lead][column],
    onclick({ customdata }) {
      if (stations.some(({ id }) => id === customdata))
        view.page.state.set("stations.station", customdata);
    },
  };
}

function periodsOf(times, peak) {
  if (times.length <= PERIOD) return [{ id: "all" }];
  const from = (first) => {
    const last = Math.min(first + PERIOD, times.length);
    return {
      id: times[first],
      title: `${times[first].slice(0, 10)} to ${times[last - 1].slice(0, 10)}`,
      first,
      last,
    };
  };
  const around = from(Math.min(Math.max(peak - PERIOD / 2, 0), times.length - PERIOD));
  const each = Array.from({ length: Math.ceil(times.length / PERIOD) }, (_, i) => from(i * PERIOD));
  return [{ ...around, id: "peak", title: "Around its extreme" }, ...each];
}

function locator(view, station) {
  const { places, map } = view.data;
  if (!places || places.ids.length < 2 || !view.models.length) return [];
  const models = view.models.map((model) => ({ ...model, id: model.name, title: model.name }));
  const model = view.pick("model", "Map of", models);
  const point = places.ids.indexOf(station.id);
  return [
    {
      title: model.name,
      places,
      values: map.at.at(model.index, map.leads.indexOf(view.lead)),
      scale: { ...map, title: withUnits("RMSE", view.subject.units) },
      rings: point < 0 ? [] : [[places.lat[point], places.lon[point]]],
    },
  ];
}
