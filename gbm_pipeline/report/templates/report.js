"use strict";

const dataIn = (script) => JSON.parse(script.textContent);
const look = dataIn(document.getElementById("look"));

function draw(element, figure) {
  // A responsive plot takes its height from its element.
  element.style.height = `${figure.layout.height}px`;
  Plotly.react(element, figure.data, { ...figure.layout, template: look.template }, look.config);
}

function startPicker(picker) {
  const body = picker.querySelector("tbody");
  const rows = [...body.rows];
  const waterfalls = dataIn(picker.querySelector("script"));
  const aside = picker.querySelector("aside");

  function choose(row) {
    const chart = waterfalls[rows.indexOf(row)];
    rows.forEach((other) => other.classList.toggle("chosen", other === row));
    aside.querySelector("h2").textContent = chart.title;
    aside.querySelector(".reading").textContent = chart.reading;
    draw(aside.querySelector(".waterfall"), chart.figure);
  }

  function search(text) {
    const wanted = text.trim().toLowerCase();
    rows.forEach((row) => (row.hidden = !row.textContent.toLowerCase().includes(wanted)));
    const found = rows.filter((row) => !row.hidden);
    picker.querySelector("output").textContent = `${found.length} of ${rows.length}`;
    const exact = found.find((row) => row.cells[0].textContent.toLowerCase() === wanted);
    if (found.length) choose(exact ?? found[0]);
  }

  function sortBy(heading) {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    picker.querySelectorAll("th").forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = (a, b) =>
      "order" in a.dataset ? a.dataset.order - b.dataset.order : a.textContent.localeCompare(b.textContent);
    body.append(...[...rows].sort((a, b) => sign * compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex])));
  }

  for (const row of rows) {
    row.addEventListener("click", () => {
      choose(row);
      aside.scrollIntoView({ block: "nearest", behavior: "smooth" });
    });
    row.addEventListener("keydown", (event) => event.key === "Enter" && row.click());
  }
  picker.querySelector("input").addEventListener("input", (event) => search(event.target.value));
  picker.querySelectorAll("th").forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
  search("");
}

function showTab() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  const panelOf = (link) => document.getElementById(link.getAttribute("aria-controls"));
  for (const link of links) {
    link.setAttribute("aria-selected", link === current);
    panelOf(link).hidden = link !== current;
  }
  // Plotly cannot measure a hidden element, so a tab is drawn when it is first shown.
  const panel = panelOf(current);
  if (panel.dataset.drawn) {
    panel.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.Plots.resize(plot));
  } else {
    panel.querySelectorAll(".plot").forEach((plot) => draw(plot, dataIn(plot.nextElementSibling)));
    panel.querySelectorAll(".picker").forEach(startPicker);
    panel.dataset.drawn = "true";
  }
}

addEventListener("hashchange", showTab);
showTab();
