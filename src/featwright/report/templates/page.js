// The page reads without this script, which draws its charts and works its controls.
// Users' text only ever goes into textContent.
"use strict";
(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const root = document.documentElement;
  const tip = document.getElementById("tip");
  const status = document.getElementById("status");
  const idle = window.requestIdleCallback ?? setTimeout;

  function showTip(text, x, y) {
    tip.hidden = !text;
    if (!text) return;
    tip.textContent = text;
    tip.style.left = "0";
    tip.style.left = `${Math.max(4, Math.min(x + 14, root.clientWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${y + 16 + tip.offsetHeight > innerHeight ? y - tip.offsetHeight - 10 : y + 16}px`;
  }

  // Charts

  async function unpack() {
    const bytes = Uint8Array.from(atob(document.getElementById("charts").textContent), (c) => c.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }

  function startCharts({ config, specs }) {
    const drawn = new Map(); // for each chart's element: its width and its view
    const tooltip = (handler, event, item, text) => showTip(text, event?.clientX, event?.clientY);
    // With `ast`, Vega interprets its expressions, and the page can forbid eval.
    const options = { config, tooltip, mode: "vega-lite", renderer: "svg", ast: true, actions: false, defaultStyle: false };
    const isOpen = (element) => !element.closest("details:not([open]), [hidden]");

    async function draw(element) {
      const room = isOpen(element) && element.clientWidth;
      if (!room || drawn.get(element)?.room === room) return;
      const spec = structuredClone(specs[element.dataset.chart]);
      if (element.closest(".headline")) spec.height = Math.max(spec.height, 190);
      // A chart whose text needs more room than there is gets it, and the style sheet then scales it down.
      const { aspect, least_width } = spec.usermeta;
      spec.width = aspect ? Math.min(room, (spec.height - 50) * aspect) : Math.max(room, least_width);
      if (aspect) spec.height = spec.width / aspect + 50;
      const earlier = drawn.get(element)?.embedded;
      const embedded = vegaEmbed(element, spec, options);
      drawn.set(element, { room, embedded });
      (await earlier)?.finalize();
      await embedded;
      if (spec.width > room) element.style.minHeight = "";
      element.tabIndex = 0;
      element.setAttribute("role", "img");
      element.setAttribute("aria-label", labels.get(element));
      element.setAttribute("aria-description", "The arrow keys read out its figures.");
      element.dataset.drawn = room;
    }

    // Only what is near the screen is drawn, a chart at a time, so that hundreds cost nothing.
    const charts = all("[data-chart]");
    const labels = new Map(charts.map((element) => [element, element.getAttribute("aria-label")]));
    const near = new Set();
    const due = (element) => setTimeout(() => near.has(element) && draw(element));
    const resized = new ResizeObserver((entries) => entries.forEach((entry) => due(entry.target)));
    const seen = new IntersectionObserver(
      (entries) => {
        for (const { target, isIntersecting } of entries) {
          near[isIntersecting ? "add" : "delete"](target);
          resized[isIntersecting ? "observe" : "unobserve"](target);
        }
      },
      { rootMargin: "500px" },
    );
    charts.forEach((element) => seen.observe(element));
    const waiting = charts.filter(isOpen);
    const drawNext = () => waiting.length && idle(() => draw(waiting.shift()).then(drawNext));
    setTimeout(drawNext, 300);
    addEventListener("beforeprint", () => charts.forEach(draw));

    // The arrow keys step through a chart's marks, as the pointer would.
    let reading = { element: null };
    addEventListener("keydown", (event) => {
      const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
      const element = event.target;
      if (event.key === "Escape") showTip();
      if (!step || !drawn.has(element)) return;
      event.preventDefault();
      if (reading.element !== element) {
        const marks = new Map();
        for (const mark of all("path, line", element)) {
          const text = mark.__data__?.tooltip;
          if (text && !marks.has(text)) marks.set(text, mark);
        }
        reading = { element, marks: [...marks], at: step > 0 ? -1 : 0 };
      }
      if (!reading.marks.length) return;
      reading.at = (reading.at + step + reading.marks.length) % reading.marks.length;
      const [text, mark] = reading.marks[reading.at];
      const box = mark.getBoundingClientRect();
      showTip(text, box.right - 8, box.bottom - 12);
      status.textContent = text;
    });
    // A finger doesn't hover, so a tap shows the tip.
    addEventListener("click", ({ target, clientX, clientY }) => showTip(target.__data__?.tooltip, clientX, clientY));
    addEventListener("focusout", () => ((reading = { element: null }), showTip()));
    addEventListener("scroll", () => showTip(), { passive: true });
  }

  const unpacked = unpack();
  addEventListener("DOMContentLoaded", () => unpacked.then(startCharts));

  // Lists: finding, ordering, opening

  for (const list of all("[data-list]")) {
    const rows = all(".row", list);
    const names = new Map(rows.map((row) => [row, row.querySelector("b").textContent]));
    const search = list.querySelector("input");
    search?.addEventListener("input", () => {
      const wanted = search.value.trim().toLowerCase();
      for (const row of rows) row.hidden = !names.get(row).toLowerCase().includes(wanted);
      const found = rows.filter((row) => !row.hidden);
      if (found.length === 1) found[0].open = true;
      list.querySelector("output").textContent = wanted ? `${found.length} of ${rows.length}` : "";
    });
    list.querySelector("select")?.addEventListener("change", ({ target: { value: key } }) => {
      const byName = (a, b) => names.get(a).localeCompare(names.get(b), undefined, { numeric: true });
      const byFigure = (a, b) => (a.dataset[key] ?? 0) - (b.dataset[key] ?? 0);
      list.querySelector(".rows").append(...rows.toSorted(key === "name" ? byName : byFigure));
    });
    for (const button of all("[data-open]", list)) {
      button.addEventListener("click", () => rows.forEach((row) => (row.open = button.dataset.open === "true")));
    }
  }

  // Links are followed by hand: their end may be closed or filtered out, and in a notebook's
  // frame the browser would load the notebook itself.

  function goTo(end) {
    const search = end.hidden && end.closest("[data-list]").querySelector("input");
    if (search) (search.value = ""), search.dispatchEvent(new Event("input"));
    for (let around = end.closest("details"); around; around = around.parentElement.closest("details")) around.open = true;
    const focus = end.querySelector(":scope > summary") ?? Object.assign(end, { tabIndex: -1 });
    focus.focus({ preventScroll: true });
    scrollBy(0, end.getBoundingClientRect().top - document.querySelector(".top").offsetHeight - 20);
    all(".landed").forEach((element) => element.classList.remove("landed"));
    if (end.matches(".row, .card")) end.classList.add("landed");
  }

  async function copy(button) {
    const code = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(code.textContent);
      status.textContent = button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      status.textContent = button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }

  addEventListener("click", (event) => {
    const link = event.target.closest?.("a[href^='#']");
    if (link) {
      event.preventDefault();
      if (location.protocol !== "about:") history.pushState(null, "", link.getAttribute("href"));
      goTo(document.getElementById(link.getAttribute("href").slice(1)));
    }
    if (event.target.matches?.("[data-copy]")) copy(event.target);
  });
  const asked = document.getElementById(location.hash.slice(1));
  if (asked) goTo(asked);

  const links = new Map(all("nav a").map((link) => [link.getAttribute("href").slice(1), link]));
  const current = new IntersectionObserver(
    (entries) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        links.forEach((link, id) => (link.ariaCurrent = id === target.id ? "true" : null));
      }
    },
    { root: document, rootMargin: "-15% 0px -84% 0px" }, // in a notebook's frame, a margin needs a root
  );
  all("section").forEach((section) => current.observe(section));

  // A notebook's frame has no storage, and there the theme lasts until the page is closed.
  function withStorage(use) {
    try {
      return use(localStorage);
    } catch {}
  }
  const theme = withStorage((storage) => storage.getItem("featwright-theme"));
  if (theme) root.dataset.theme = theme;
  document.getElementById("theme").addEventListener("click", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    withStorage((storage) => storage.setItem("featwright-theme", root.dataset.theme));
  });
  addEventListener("beforeprint", () => all("details.more:not(#discovery)").forEach((more) => (more.open = true)));
})();
