// The blocks that follow the controls, by name. Each redoes what tabs/overview.py or tabs/equity.py did for the run.

const BASIS_POINT = 1e-4;

// A book's columns over the chosen months. The trades are the run's; only their flat cost changes.
function restated(rows, { first, last, cost }) {
  const inPeriod = (_, at) => first <= rows.month[at] && rows.month[at] <= last;
  const columns = Object.entries(rows).map(([name, all]) => [name, all.filter(inPeriod).map((value) => value ?? NaN)]);
  const book = Object.fromEntries(columns);
  const extra = (turnover) => turnover.map((traded) => traded * (cost - run.choice.cost) * BASIS_POINT);
  return {
    ...book,
    net_return: minus(book.net_return, extra(book.turnover)),
    plain_net_return: minus(book.plain_net_return, extra(book.plain_turnover)),
    spread_cost: book.turnover.map((traded) => traded * cost * BASIS_POINT),
  };
}

const rivals = (choice) =>
  run.baselines
    .filter(({ name }) => name !== choice.model)
    .map(({ name, colour, rows }) => ({ name, colour, book: restated(rows, choice) }));

const points = (x, y) => ({ x, y, mode: y.filter(Number.isFinite).length > 1 ? "lines" : "markers" });
const monthly = (book, series) => points(book.month.map((month) => `${month}-01`), series);

function growthOf(book, column) {
  const { x, y } = monthly(book, wealth(orZero(book[column])));
  const before = new Date(x[0]);
  before.setUTCMonth(before.getUTCMonth() - 1);
  return x.length ? points([before.toISOString().slice(0, 10), ...x], [1, ...y]) : points([], []);
}

// The run's figure, with other points on each of its lines.
const redrawn = (figure, lines) => ({ ...figure, data: lines.map((line, at) => ({ ...figure.data[at], ...line })) });

function growth(figure, lines) {
  const levels = lines.flatMap((line) => line.y);
  const range = Math.max(...levels) / Math.min(...levels);
  const { axis } = run.growth_axes.findLast(({ from }) => (Number.isFinite(range) ? range : 1) > from);
  return redrawn({ ...figure, layout: { ...figure.layout, yaxis: axis } }, lines);
}

const growths = (figure, book, ...columns) => growth(figure, columns.map((column) => growthOf(book, column)));

const CHARTS = {
  net_growth(figure, book, choice) {
    const [own, universe] = [figure.data[0], figure.data.at(-1)];
    const others = rivals(choice).map(({ name, colour, book }) => {
      return { type: "scatter", name: label(name), line: { color: colour, width: 1.3 }, ...growthOf(book, "net_return") };
    });
    return growth({ ...figure, data: [] }, [
      { ...own, name: label(choice.model), ...growthOf(book, "net_return") },
      ...others,
      { ...universe, ...growthOf(book, "universe_return") },
    ]);
  },
  equity: (figure, book) => growths(figure, book, "net_return", "gross_return", "plain_net_return"),
  legs: (figure, book) => growths(figure, book, "long_return", "short_return", "universe_return"),
  drawdown: (figure, book) => redrawn(figure, [monthly(book, drawdown(book.net_return))]),
  turnover: (figure, book) => redrawn(figure, [monthly(book, book.turnover), monthly(book, book.plain_turnover)]),
  cost_sensitivity(figure, book, choice) {
    const sharpeAt = (cost) => {
      const { net_return } = restated(run.models[choice.model].rows, { ...choice, cost });
      return sharpe(minus(net_return, cashReturn(book)));
    };
    const costs = [...new Set([...run.spreads_bps, choice.cost])].sort((a, b) => a - b);
    return redrawn(figure, [costs, [choice.cost]].map((some) => points(some, some.map(sharpeAt))));
  },
};

const estimateCard = (name, found, spec) => [name, number(found.value, spec), `95%: ${interval(found, spec)}`];

const CARDS = {
  headline(book, choice) {
    const leads = rivals(choice).map(({ name, book: other }) => {
      const paired = book.month.map((month) => other.net_return[other.month.indexOf(month)]);
      return { name, gaps: minus(book.net_return, paired).filter(Number.isFinite) };
    });
    const toughest = leads.sort((a, b) => mean(a.gaps) - mean(b.gaps)).slice(0, 1);
    const { label, value, detail } = run.models[choice.model].luck;
    return [
      estimateCard("Net return a year", estimate(book.net_return, yearlyMean), "+.1%"),
      estimateCard("Net Sharpe ratio", estimate(minus(book.net_return, cashReturn(book)), sharpe), ".2f"),
      estimateCard("Rank IC", estimate(book.rank_ic), ".3f"),
      ...toughest.map(({ name, gaps }) => estimateCard(`Lead over ${name}`, estimate(gaps, yearlyMean), "+.1%")),
      ["Worst drawdown", number(worstDrawdown(book.net_return), ".1%"), "peak to trough, net"],
      // Months and costs chosen after seeing the results are tries that nobody counted.
      isWholeRun(choice) ? [label, value, detail] : [label, "-", "only for all months, at the run's cost"],
    ];
  },
  trading(book) {
    const paid = ["Spread", "Impact", "Borrow"].map((name) => [name, estimate(book[`${name.toLowerCase()}_cost`], yearlyMean)]);
    const [alternative, turnover, impact] = [alternativeReturn(book), mean(book.turnover), mean(book.impact_cost)];
    const breakEven = mean(minus(book.gross_return, alternative)) / turnover / BASIS_POINT;
    const beforeImpact = Math.max(mean(minus(book.net_return, alternative)) + impact, 0);
    const capacity = shortMoney(run.capital * (beforeImpact / impact) ** 2, run.currency_sign);
    const plain = number(mean(book.plain_turnover.filter(Number.isFinite)), ".0%");
    return [
      ["Turnover a month", number(turnover, ".0%"), `of capital, buys and sells; plain deciles ${plain}`],
      ["Costs a year", number(sum(paid.map(([, cost]) => cost.value)), ".2%"), "spread, impact and borrow"],
      ...paid.map(([name, cost]) => estimateCard(`${name} cost a year`, cost, ".2%")),
      ["Break-even cost", `${number(breakEven, ",.0f")} bp`, "of the value traded, all in"],
      ["Capacity", capacity, impact > 0 ? "where impact eats the profit" : "impact is switched off"],
      ["Delisted while held", number(sum(book.stopped_names), ",.0f"), "positions written off"],
    ];
  },
};

// The cells of the Statistics table, after the row's name.
function statisticsOf(name, book) {
  const legCash = (sign) => cashReturn(book, book.net_exposure.map((net, at) => (net + sign * book.gross_exposure[at]) / 2));
  const [returns, cash] = {
    Net: [book.net_return, cashReturn(book)],
    Gross: [book.gross_return, cashReturn(book)],
    "Plain deciles, net": [book.plain_net_return],
    "Plain deciles, gross": [book.plain_gross_return],
    "Long leg, gross": [book.long_return, legCash(1)],
    "Short leg, gross": [book.short_return, legCash(-1)],
    "Equal-weight universe": [orZero(book.universe_return), orZero(book.risk_free)],
  }[name];
  const [yearly, excess] = [estimate(returns, yearlyMean), cash ? minus(returns, cash) : returns];
  return [
    number(yearly.value, "+.1%"),
    interval(yearly, "+.1%"),
    number(yearly.t, ".1f"),
    number(volatility(returns), ".1%"),
    ...[sharpe(excess.filter(Number.isFinite)), sortino(excess), calmar(returns)].map((ratio) => number(ratio, ".2f")),
    number(worstDrawdown(returns), ".1%"),
    number(mean(returns.map((earned) => +(earned > 0))), ".0%"),
    number(wealth(returns).at(-1) - 1, "+,.0%"),
  ];
}

// Redoes `block` for the choice, and says whether it could.
function follow(block, book, choice) {
  const { name } = block.dataset;
  if (name in CHARTS) {
    const figure = CHARTS[name](dataIn(block.querySelector("script")), book, choice);
    const { xaxis } = figure.layout;
    if (xaxis.type === "date") xaxis.dtick = book.month.length <= run.few_months ? "M1" : undefined;
    draw(block, figure);
  } else if (name in CARDS) {
    const card = ([title, value, detail]) =>
      element("dl", {}, element("dt", {}, title), element("dd", { class: "value" }, value), element("dd", {}, detail));
    block.replaceChildren(...CARDS[name](book, choice).map(card));
  } else if (name === "statistics") {
    for (const row of block.querySelectorAll("tbody tr")) {
      const title = row.cells[0].textContent;
      row.replaceWith(tableRow([title, ...statisticsOf(title, book)]));
    }
  } else {
    return false;
  }
  return true;
}
