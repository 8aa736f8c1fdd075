// Printing gives the two sheets of the summary. They are laid out only then, since nobody sees them before.

function preparePrint() {
  const summary = document.getElementById("summary");
  if (run) summary.classList.toggle("changed", !isAsRun(choiceIn(address().query)));
  if (summary.children.length) return;
  summary.append(document.getElementById("sheets").content);
  for (const chart of summary.querySelectorAll(".gbm-chart")) {
    const { data, layout } = dataIn(chart.querySelector("script"));
    const plot = chart.querySelector(".plot");
    const size = { width: plot.clientWidth, height: plot.clientHeight };
    Plotly.newPlot(plot, data, { ...layout, ...size, font: { size: 10 }, template: look.template }, { staticPlot: true });
  }
  // A long verdict or many limits shrink their sheet, so that nothing is cut and there is no third page.
  for (const sheet of summary.children) {
    const { clientHeight, scrollHeight, firstElementChild: content } = sheet;
    content.style.width = `${content.clientWidth}px`;
    content.style.transform = `scale(${clientHeight / scrollHeight})`;
  }
}

addEventListener("beforeprint", preparePrint);
matchMedia("print").addEventListener("change", ({ matches }) => matches && preparePrint());
