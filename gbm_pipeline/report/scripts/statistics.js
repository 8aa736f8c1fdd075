// The part of portfolio/statistics.py and summary.py that the controls need. A browser test holds the two equal.

const sum = (series) => series.reduce((total, value) => total + value, 0);
const mean = (series) => sum(series) / series.length;
const orZero = (series) => series.map((value) => value || 0);
const minus = (series, other) => series.map((value, at) => value - other[at]);
const times = (series, other) => series.map((value, at) => value * other[at]);
const divide = (top, bottom) => (bottom > 1e-15 ? top / bottom : NaN);
const varies = (series) => series.some((value) => value !== series[0]);

function centred(series) {
  const middle = mean(series);
  return series.map((value) => value - middle);
}

const yearlyMean = (series) => 12 * mean(series);
const volatility = (series) => Math.sqrt((12 * sum(centred(series).map((gap) => gap * gap))) / (series.length - 1));
const sharpe = (excess) => divide(yearlyMean(excess), volatility(excess));
const sortino = (excess) => divide(yearlyMean(excess), Math.sqrt(yearlyMean(excess.map((r) => Math.min(r, 0) ** 2))));
const calmar = (returns) => divide(wealth(returns).at(-1) ** (12 / returns.length) - 1, -worstDrawdown(returns));
const worstDrawdown = (returns) => Math.min(...drawdown(returns));

function wealth(returns) {
  let level = 1;
  return returns.map((earned) => (level *= Math.max(1 + earned, 0)));
}

function drawdown(returns) {
  let peak = 1;
  return wealth(returns).map((level) => level / (peak = Math.max(peak, level)) - 1);
}

function neweyWestT(series) {
  const [count, gaps] = [series.length, centred(series)];
  const lags = Math.floor(4 * (count / 100) ** (2 / 9));
  let spread = sum(times(gaps, gaps));
  for (let lag = 1; lag <= lags; lag++) spread += 2 * (1 - lag / (lags + 1)) * sum(times(gaps.slice(lag), gaps));
  return divide(mean(series), Math.sqrt(spread / count / (count - 1)));
}

// NumPy's `integers(count)` on its PCG64 generator, so that the intervals are Python's and not merely near them.
function* randomIntegers(count, { state, inc }) {
  const [range, step] = [BigInt(count), BigInt(inc)];
  for (let now = BigInt(state); ; ) {
    now = BigInt.asUintN(128, now * 0x2360ed051fc65da44385df649fccf645n + step);
    const [folded, turn] = [BigInt.asUintN(64, now ^ (now >> 64n)), now >> 122n];
    const bits = BigInt.asUintN(64, (folded >> turn) | (folded << (64n - turn)));
    for (const half of [BigInt.asUintN(32, bits), bits >> 32n]) {
      if (BigInt.asUintN(32, half * range) >= 2n ** 32n % range) yield Number((half * range) >> 32n);
    }
  }
}

// The months of each resample, in circular blocks.
function resamples(count) {
  const [length, starts] = [Math.round(Math.cbrt(count)), randomIntegers(count, run.bootstrap.generator)];
  return (resamples[count] ??= Array.from({ length: run.bootstrap.resamples }, () => {
    const blocks = Array.from({ length: Math.ceil(count / length) }, () => starts.next().value);
    return Array.from({ length: count }, (_, at) => (blocks[Math.floor(at / length)] + (at % length)) % count);
  }));
}

function quantile(sorted, share) {
  const at = share * (sorted.length - 1);
  return sorted[Math.floor(at)] + (at % 1) * (sorted[Math.ceil(at)] - sorted[Math.floor(at)]);
}

function estimate(months, statistic = mean) {
  const series = months.filter(Number.isFinite);
  if (series.length < 3 || !varies(series)) return { value: statistic(series) };
  const tries = resamples(series.length).map((chosen) => statistic(chosen.map((at) => series[at])));
  const sorted = tries.filter(Number.isFinite).sort((a, b) => a - b);
  return { value: statistic(series), low: quantile(sorted, 0.025), high: quantile(sorted, 0.975), t: neweyWestT(series) };
}

const cashReturn = (book, exposure = book.net_exposure) => times(orZero(book.risk_free), exposure);

// Cash, and as much of the benchmark or the universe as the book's beta.
function alternativeReturn(book) {
  const cash = cashReturn(book);
  const size = book.gross_exposure.map((gross, at) => (gross + Math.abs(book.net_exposure[at])) / 2);
  const index = book.benchmark_return.some(Number.isFinite) ? book.benchmark_return : book.universe_return;
  const market = times(orZero(minus(index, orZero(book.risk_free))), size);
  const gaps = centred(market);
  const beta =
    market.length >= run.fewest_regression_months && varies(market)
      ? sum(times(gaps, minus(book.gross_return, cash))) / sum(times(gaps, gaps))
      : sum(book.net_exposure) / (sum(size) || 1);
  return cash.map((earned, at) => earned + Math.max(beta, 0) * market[at]);
}
