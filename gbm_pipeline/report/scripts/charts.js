// Draws a figure, and lays its numbers out as a table for those who cannot point at it.

const look = dataIn(document.getElementById("look"));

// `holder` holds the elements of chart.html.
function draw(holder, figure) {
  const [plot, numbers] = [holder.querySelector(".plot"), holder.querySelector("details")];
  // A responsive plot takes its height from its element.
  plot.style.height = `${figure.layout.height}px`;
  const { data, layout } = structuredClone(figure);
  Plotly.react(plot, data, { ...layout, template: look.template }, look.config);
  numbers.ontoggle = () => {
    const [header, ...rows] = numbers.open ? tableOf(figure) : [[]];
    const body = element("tbody", {}, ...rows.map((row) => tableRow(row)));
    numbers.querySelector("table").replaceChildren(element("thead", {}, tableRow(header, "th")), body);
  };
  numbers.ontoggle();
}

// Rows of text, the header first.
function tableOf({ data, layout }) {
  const isSideways = "ticktext" in layout.yaxis;
  const [along, across] = isSideways ? ["y", "x"] : ["x", "y"];
  const [places, amounts] = [layout[`${along}axis`], layout[`${across}axis`]];
  if (data[0]?.type === "heatmap") return heatMapTable(data[0], layout);
  if (data[0]?.marker?.colorscale) return swarmTable(data[0], layout);

  const traces = data.filter((trace) => trace.mode !== "text");
  const placesOf = (trace) => trace[along] ?? trace[across].map((_, at) => at);
  const keys = [...new Set(traces.flatMap(placesOf))].sort((a, b) => (a < b ? -1 : 1));
  const columns = traces.map((trace) => {
    const spec = amounts.hoverformat;
    const whiskers = trace[`error_${across}`];
    const cells = trace[across].map((value, at) => {
      if (!Number.isFinite(whiskers?.array[at])) return number(value, spec);
      const ends = { low: value - whiskers.arrayminus[at], high: value + whiskers.array[at] };
      return `${number(value, spec)} (${interval(ends, spec)})`;
    });
    const name = unlabel((traces.length > 1 ? trace.name : amounts.title?.text) || "Value");
    const byPlace = new Map(placesOf(trace).map((place, at) => [place, cells[at]]));
    return [name + (whiskers ? " (95% interval)" : ""), ...keys.map((key) => byPlace.get(key) ?? "-")];
  });
  const heading = unlabel(places.title?.text || (places.type === "date" ? "Date" : "Name"));
  const names = [heading, ...keys.map((key) => placeName(places, key))];
  return names.map((name, row) => [name, ...columns.map((column) => column[row])]);
}

function placeName(axis, place) {
  if (axis.ticktext) return unlabel(axis.ticktext[place]);
  if (axis.type === "date") return axis.hoverformat.includes("%d") ? place : place.slice(0, 7);
  return number(place, axis.hoverformat);
}

function heatMapTable({ x, z, zhoverformat }, { xaxis, yaxis }) {
  const columns = z[0].map((_, at) => placeName(xaxis, x?.[at] ?? at));
  const rows = z.map((row, at) => [placeName(yaxis, at), ...row.map((value) => number(value, zhoverformat))]);
  return [["Name", ...columns], ...rows];
}

// Thousands of dots would be no use as rows, so each feature's are averaged by their colour.
function swarmTable({ x, y, marker }, { xaxis, yaxis }) {
  const meanOf = (row, sign) =>
    mean(x.filter((_, at) => Math.round(y[at]) === row && Math.sign(marker.color[at] - 0.5) === sign));
  const cells = (row) => [-1, 1].map((sign) => number(meanOf(row, sign), xaxis.hoverformat));
  const rows = yaxis.tickvals.map((row) => [placeName(yaxis, row), ...cells(row)]);
  return [["Feature", "Mean contribution when low", "When high"], ...rows];
}
