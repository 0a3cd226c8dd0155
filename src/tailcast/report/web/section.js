// One section on the page. Its script's `draw(view)` returns a figure:
//   plot(width) -> {data, layout} for Plotly, and/or node() -> an element to show in its place;
//   rows() -> objects for the CSV; and optionally `legend`, `context`, `finding`, `onclick`,
//   and `below`: elements to show under it.

import { dropdown, element, keyed, refill, sentence } from "./dom.js";
import { download } from "./download.js";
import { View } from "./view.js";

const MARGIN = 150; // Pixels beyond the window in which figures are drawn.
const LONG_HEADING = 110;
const PLOT_OPTIONS = { displayModeBar: false, scrollZoom: false, showTips: false };

export class SectionElement {
  constructor(page, section, script) {
    Object.assign(this, { page, section, script, node: document.getElementById(section.name) });
    for (const button of this.node.querySelectorAll("[data-save]")) {
      button.onclick = () => {
        if (this.stale) this.update();
        download(button.dataset.save, this);
      };
    }
  }

  part(name) {
    return this.node.querySelector(`.${name}`);
  }

  /** How many of its pixels are in or near the window; negative if none. */
  get inSight() {
    const { top, bottom } = this.node.getBoundingClientRect();
    return Math.min(bottom, innerHeight + MARGIN) - Math.max(top, -MARGIN);
  }

  /** The page's subject; for another command's results, one that the section's own picker names. */
  view() {
    const { page, section } = this;
    const { kind, sections } = page.subject;
    if (section.kinds.includes(kind) && (kind === "verify" || section.name in sections)) {
      return new View(page, page.subject, section);
    }
    const own = page.data.subjects.filter(({ sections }) => section.name in sections);
    const chosen = own[page.state.choice(`${section.name}.variable`, own)] ?? page.subject;
    const view = new View(page, chosen, section);
    const studies = own.map(({ id, sections }) => ({
      id,
      title: sections[section.name].data.study,
    }));
    if (studies[0]?.title) view.pick("variable", "Study", studies);
    else view.pick("variable", "Variable", own);
    return view;
  }

  /** The words. The figure waits until it is in sight. */
  update() {
    this.stale = false;
    const view = this.view();
    const { kind, scores } = this.page.subject;
    // Without any score, the user asked for a few figures only, and lacks no input.
    const advice =
      kind === "verify" && Object.keys(scores).length && this.part("missing")?.textContent;
    this.node.hidden = !(view.content || advice);
    this.node.classList.toggle("empty", !view.content);
    document
      .querySelector(`[data-goto="${this.section.name}"]`)
      ?.toggleAttribute("hidden", !view.content);
    this.drawnAt = null;
    this.figure = view.content && this.script.draw(view);
    if (!this.figure) return;

    const colourOf = (name) => view.everyModel.find((model) => model.name === name)?.colour;
    const [heading, ...sentences] = this.figure.finding ?? view.finding;
    const paragraphs = sentences.map((text) => element("p", {}, ...sentence(text, colourOf)));
    this.part("context").textContent = this.figure.context ?? view.context();
    this.part("heading").replaceChildren(...sentence(heading, colourOf));
    this.part("heading").classList.toggle("long", heading.length > LONG_HEADING);
    this.part("sentences").replaceChildren(...paragraphs);
    if (this.part("sample")) {
      this.part("sample").textContent = view.subject.sample;
      return;
    }
    const picks = view.picks.map(({ key, label, options, chosen }) =>
      dropdown(key, label, options, chosen, (id) => this.page.state.set(key, id)),
    );
    refill(this.part("picks"), picks);
    const legend = (this.figure.legend ?? []).map((item) => element("span", {}, ...keyed(item)));
    this.part("legend").replaceChildren(...legend);
    this.part("below").replaceChildren(...(this.figure.below ?? []));
    this.part("downloads").hidden = !this.figure.rows;
  }

  /** Returns whether there was anything to do. */
  draw() {
    if (this.stale) this.update();
    const { figure, page } = this;
    const drawing = this.part("drawing");
    if (!figure) return false;
    const width = page.printWidth ?? drawing.clientWidth;
    if (this.drawnAt === width || !(figure.node || page.canPlot)) return false;
    this.drawnAt = width;
    if (figure.node) {
      if (this.plot) Plotly.purge(this.plot);
      this.plot = null;
      drawing.replaceChildren(figure.node());
      return true;
    }
    if (!this.plot) {
      this.plot = element("div", { className: "plot", role: "img" });
      drawing.replaceChildren(this.plot);
    }
    const { data, layout } = figure.plot(width);
    this.plot.ariaLabel = `${this.part("heading").textContent}. The CSV button gives the values.`;
    Plotly.react(this.plot, data, layout, PLOT_OPTIONS);
    this.plot.removeAllListeners("plotly_click");
    if (figure.onclick) this.plot.on("plotly_click", ({ points }) => figure.onclick(points[0]));
    return true;
  }
}
