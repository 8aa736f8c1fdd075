// The table of picks: sorting, searching, and the chosen row's waterfall.

function startPicker(picker) {
  const body = picker.querySelector("tbody");
  const rows = [...body.rows];
  const waterfalls = dataIn(picker.querySelector("script"));
  const reasons = picker.querySelector(".reasons");
  const found = () => [...body.rows].filter((row) => !row.hidden);
  const textOf = (cell) => cell.textContent.toLowerCase();

  // Only the chosen row takes the Tab key, so that hundreds do not stand between the search box and the chart.
  function choose(row) {
    for (const other of rows) {
      other.classList.toggle("chosen", other === row);
      other.tabIndex = other === row ? 0 : -1;
    }
    const chart = waterfalls[rows.indexOf(row)];
    reasons.querySelector("h2").textContent = chart?.title ?? "No pick matches";
    reasons.querySelector(".reading").textContent = chart?.reading ?? "Only the names in this book are listed.";
    reasons.querySelectorAll(".plot, details").forEach((part) => (part.hidden = !chart));
    if (chart) draw(reasons, chart.figure);
    else Plotly.purge(reasons.querySelector(".plot"));
  }

  // Other cells match from the start of a word, or MU would find every name in Communications.
  function search(text) {
    const wanted = text.trim().toLowerCase();
    const startsWord = (cell) => cell.matches(".text") && ` ${textOf(cell)}`.includes(` ${wanted}`);
    const tickerHas = (row) => textOf(row.cells[0]).includes(wanted);
    rows.forEach((row) => (row.hidden = !tickerHas(row) && ![...row.cells].some(startsWord)));
    const shown = found();
    picker.querySelector("output").textContent = `${shown.length} of ${rows.length}`;
    const best = shown.find((row) => textOf(row.cells[0]) === wanted) ?? shown.find(tickerHas) ?? shown[0];
    choose(best);
    body.closest(".scroll").scrollTop = (best?.offsetTop ?? 0) - body.offsetTop;
  }

  function sortBy(heading) {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    picker.querySelectorAll("th").forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    // A name that is held without a score sorts as zero.
    const order = (cell) => Number(cell.dataset.order) || 0;
    const compare = (a, b) => ("order" in a.dataset ? order(a) - order(b) : a.textContent.localeCompare(b.textContent));
    body.append(...[...rows].sort((a, b) => sign * compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex])));
  }

  body.onclick = ({ target }) => {
    choose(target.closest("tr"));
    reasons.scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  body.onkeydown = (event) => {
    const next = found()[found().indexOf(event.target) + { ArrowUp: -1, ArrowDown: 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    choose(next);
    next.focus();
  };
  picker.querySelector("input").oninput = ({ target }) => search(target.value);
  picker.querySelectorAll("th").forEach((heading) => (heading.onclick = () => sortBy(heading)));
  search("");
}
