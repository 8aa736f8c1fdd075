// Shows the tab and the choice that the address names, as in #equity?model=ridge, so that a link can be shared.

const links = [...document.querySelectorAll("nav a")];
const panelOf = (link) => document.getElementById(link.getAttribute("aria-controls"));
const blocksOfRun = new Map(links.map(panelOf).map((panel) => [panel, panel.cloneNode(true)]));

function address() {
  const [name, query = ""] = location.hash.split("?");
  return { link: links.find((link) => link.hash === name) ?? links[0], query };
}

// Plotly cannot measure a hidden element, so a tab is drawn when it is shown.
function drawPanel(panel, choice) {
  const wanted = run?.tabs.includes(panel.dataset.tab) && !isAsRun(choice) ? inWords(choice) : "as run";
  if (panel.dataset.drawn === wanted) {
    panel.querySelectorAll(".js-plotly-plot:not([hidden])").forEach((plot) => Plotly.Plots.resize(plot));
    return;
  }
  if (panel.dataset.drawn) {
    const blocks = blocksOfRun.get(panel).cloneNode(true).children;
    const tables = panel.querySelectorAll("details");
    [...blocks].flatMap((block) => [...block.querySelectorAll("details")]).forEach((table, at) => (table.open = tables[at]?.open));
    panel.querySelectorAll(".plot").forEach((plot) => Plotly.purge(plot));
    panel.replaceChildren(...blocks);
  }
  if (wanted !== "as run") applyChoice(panel, choice);
  for (const chart of panel.querySelectorAll(".gbm-chart:not(:has(.js-plotly-plot))")) {
    draw(chart, dataIn(chart.querySelector("script")));
  }
  panel.querySelectorAll(".picker").forEach(startPicker);
  panel.dataset.drawn = wanted;
}

function show() {
  const { link: current, query } = address();
  for (const link of links) {
    link.setAttribute("aria-selected", link === current);
    link.tabIndex = link === current ? 0 : -1;
    panelOf(link).hidden = link !== current;
  }
  const choice = run && choiceIn(query);
  if (run) describe(panelOf(current), choice);
  drawPanel(panelOf(current), choice);
}

const hashOf = (link, query) => link.hash + (`${query}` && `?${query}`);

links.forEach((link, at) => {
  link.onclick = (event) => {
    event.preventDefault();
    location.hash = hashOf(link, address().query);
  };
  link.onkeydown = (event) => {
    const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % links.length, Home: 0, End: -1 }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    links.at(to).focus();
    links.at(to).click();
  };
});
if (run) startControls((query) => location.replace(hashOf(address().link, query)));
addEventListener("hashchange", show);
show();
