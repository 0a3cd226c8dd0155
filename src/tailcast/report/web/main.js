// Start the page, and keep its sections in step with the controls.

import { capital, dropdown, element, keyed, refill } from "./dom.js";
import { SectionElement } from "./section.js";
import { State } from "./state.js";
import { darkness, theme } from "./theme.js";
import { loadData, loadPlotly } from "./unpack.js";
import { View } from "./view.js";

const PRINT_WIDTH = 1000; // The print styles shrink it to the paper.

class Page {
  constructor(data, scriptOf) {
    this.data = data;
    this.state = new State(data.start, () => this.update());
    this.sections = data.sections.map((s) => new SectionElement(this, s, scriptOf(s.name)));
    // Results of other commands bring their own pickers, in their own sections.
    this.subjects = data.subjects.filter(({ kind }) => kind === data.subjects[0].kind);
    this.printWidth = null;
    this.canPlot = false;
  }

  get subject() {
    return this.subjects[this.state.choice("variable", this.subjects)];
  }

  update() {
    this.colours = theme(this.printWidth !== null);
    this.showControls(new View(this, this.subject));
    for (const section of this.sections) section.stale = true;
    const atOnce = this.canPlot && !this.printWidth ? this.inSight() : this.sections;
    for (const section of atOnce) section.update();
    this.draw();
  }

  /** The most visible first. */
  inSight() {
    return this.sections.filter((own) => own.inSight > 0).sort((a, b) => b.inSight - a.inSight);
  }

  /** To answer at once: only figures in sight, one to a frame, and the other words a frame later. */
  draw() {
    if (this.printWidth) {
      for (const section of this.sections) section.draw();
      return;
    }
    const drew = this.inSight().some((section) => section.draw());
    if (!drew && !this.sections.some(({ stale }) => stale)) return;
    const next = () => {
      this.updateStale();
      this.draw();
    };
    cancelAnimationFrame(this.nextFrame);
    this.nextFrame = requestAnimationFrame(() => setTimeout(next, 20));
  }

  updateStale() {
    for (const section of this.sections) if (section.stale) section.update();
  }

  showControls(view) {
    const { subject, state } = this;
    const events = subject.events.map(({ id, title }) => ({ id, title: capital(title) }));
    const choices = [
      ["variable", "Variable", this.subjects, this.subjects.indexOf(subject)],
      ["region", "Region", subject.regions, view.region],
      ["lead", "Lead", subject.leads.length > 2 ? subject.leads : [], view.lead],
      ["event", "Event", events, view.eventIndex],
    ].filter(([, , options]) => options.length > 1);
    const controls = choices.map(([key, label, options, chosen]) =>
      dropdown(key, label, options, options[chosen].id, (id) => state.set(key, id)),
    );
    const chips = view.everyModel.map((model) => {
      const chip = { type: "button", className: "chip", name: `model:${model.name}` };
      chip.ariaPressed = String(!state.hidden(model.name));
      return element(
        "button",
        { ...chip, onclick: () => state.toggle(model.name) },
        ...keyed(model),
      );
    });
    if (chips.length > 1)
      controls.push(element("fieldset", {}, element("legend", {}, "Models"), ...chips));
    refill(document.getElementById("controls"), controls);
    const chosen = choices.map(([, , options, at]) => options[at].title).join(" · ");
    document.getElementById("unfold").replaceChildren(element("span", {}, chosen || "Models"));
    document.querySelector(".bar").hidden = controls.length === 0;
  }

  listen() {
    const unfold = document.getElementById("unfold");
    unfold.onclick = () => {
      unfold.ariaExpanded = String(unfold.ariaExpanded !== "true");
    };
    for (const link of document.querySelectorAll("[data-goto]")) {
      link.onclick = () => this.goTo(document.getElementById(link.dataset.goto));
    }
    darkness.addEventListener("change", () => this.update());
    addEventListener("scroll", () => this.draw(), { passive: true });
    addEventListener("resize", () => this.draw());
    addEventListener("beforeprint", () => this.print(PRINT_WIDTH));
    addEventListener("afterprint", () => this.print(null));
  }

  goTo(target) {
    const { offsetHeight } = document.querySelector(".bar"); // Taller with many models.
    document.documentElement.style.scrollPaddingTop = `${offsetHeight}px`;
    this.updateStale();
    target.scrollIntoView();
    this.sections.find(({ node }) => node === target)?.draw();
    target.focus({ preventScroll: true });
  }

  print(width) {
    this.printWidth = width;
    for (const note of document.querySelectorAll("details")) note.open = width !== null;
    this.update();
  }
}

export async function start(scriptOf) {
  const page = new Page(await loadData(), scriptOf);
  page.update();
  page.listen();
  await loadPlotly();
  page.canPlot = true;
  page.draw();
  document.body.dataset.ready = "";
}
