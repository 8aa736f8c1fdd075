// Numbers as text, and text as elements.

const dataIn = (script) => JSON.parse(script.textContent);

// `spec` is a format as Python and plotly write them, such as "+.1%", ",.2f" or ".3~r". It never gives an exponent.
function number(value, spec) {
  if (!Number.isFinite(value)) return "-";
  const [, plus, comma, digits, trim, kind] = /(\+?)z?(,?)\.(\d+)(~?)(.)/.exec(spec) ?? [, "", ",", 4, "~", "r"];
  const precision = "f%".includes(kind)
    ? { minimumFractionDigits: trim ? 0 : digits, maximumFractionDigits: digits }
    : { maximumSignificantDigits: digits };
  const style = { ...precision, useGrouping: !!comma, signDisplay: plus ? "always" : "auto", roundingMode: "halfEven" };
  // Python rounds a float's exact value, and not its shortest spelling.
  const exact = (kind === "%" ? value * 100 : value).toFixed(40);
  const key = JSON.stringify(style);
  number[key] ??= new Intl.NumberFormat("en-US", style);
  return number[key].format(exact) + (kind === "%" ? "%" : "");
}

const interval = ({ low, high }, spec) => (Number.isFinite(low) ? `${number(low, spec)} to ${number(high, spec)}` : "-");

function shortMoney(amount, sign) {
  if (!Number.isFinite(amount)) return "-";
  const [size, unit] = [[1e12, "T"], [1e9, "B"], [1e6, "M"]].find(([least]) => amount >= least) ?? [1, ""];
  return sign + number(amount / size, unit ? ",.2f" : ",.0f") + unit;
}

// Children that are strings become text, never markup.
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

const tableRow = (cells, tag = "td") =>
  element("tr", {}, ...cells.map((cell, at) => element(tag, at ? {} : { class: "text" }, cell)));

// The same as `plots.label`, and its inverse for labels that may be wrapped.
const label = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const unlabel = (text) =>
  text.replaceAll("<br>", "").replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
