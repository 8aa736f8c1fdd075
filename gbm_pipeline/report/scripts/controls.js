// The choice of model, months and cost. A block either follows it, or is marked as being of the run.

const run = dataIn(document.getElementById("run"));
const controls = document.getElementById("controls");

const isWholeRun = (choice) => ["first", "last", "cost"].every((name) => choice[name] === run.choice[name]);
const isAsRun = (choice) => !run || (choice.model === run.choice.model && isWholeRun(choice));
const inWords = ({ model, first, last, cost }) => `${model}, ${first} to ${last}, at ${number(cost, ",.9~r")} bp`;

// What a link asks for, with the run's own value wherever that makes no sense.
function choiceIn(query) {
  const asked = new URLSearchParams(query);
  const among = (name, known) => (known.includes(asked.get(name)) ? asked.get(name) : run.choice[name]);
  const [first, last] = [among("first", run.months), among("last", run.months)].sort();
  const cost = Number(asked.get("cost") || NaN);
  const model = among("model", Object.keys(run.models));
  return { model, first, last, cost: cost >= 0 && cost <= controls.cost.max ? cost : run.choice.cost };
}

function startControls(go) {
  controls.onsubmit = (event) => event.preventDefault();
  controls.onreset = (event) => (event.preventDefault(), go(""));
  controls.oninput = ({ target }) => {
    const { model, first, last, cost } = controls;
    if (first.value > last.value) first.value = last.value = target.value;
    // What is half typed is left alone, and the note says that it is not in the figures.
    controls.querySelector("[role=alert]").hidden = cost.validity.valid;
    if (target === cost && !cost.validity.valid) return;
    const shown = choiceIn(location.hash.split("?")[1]);
    const choice = { model: model.value, first: first.value, last: last.value };
    choice.cost = cost.validity.valid ? cost.valueAsNumber : shown.cost;
    go(isAsRun(choice) ? "" : new URLSearchParams(choice));
  };
}

// Sets the controls, the heading and the notes above `panel` to describe it.
function describe(panel, choice) {
  const [follows, isChanged] = [run.tabs.includes(panel.dataset.tab), !isAsRun(choice)];
  controls.hidden = !follows;
  for (const name of ["model", "first", "last"]) controls[name].value = choice[name];
  if (controls.cost.valueAsNumber !== choice.cost) controls.cost.value = choice.cost;
  controls.querySelector("[role=alert]").hidden = true;
  controls.querySelector("button").disabled = !isChanged;
  controls.querySelector("output").value = inWords(earnedIn(choice));
  controls.querySelector("#about-months").hidden = choice.first === run.choice.first;
  controls.querySelector("#about-cost").hidden = choice.cost === run.choice.cost;
  document.getElementById("not-following").hidden = follows || !isChanged;
  const heading = document.querySelector("body > header p");
  heading.dataset.asRun ??= heading.textContent;
  heading.textContent = follows && isChanged ? `${inWords(earnedIn(choice))} · ${controls.dataset.book}` : heading.dataset.asRun;
}

// The choice, cut to the months in which its model has a return. A file of scores may cover few.
function earnedIn(choice) {
  const months = run.models[choice.model].rows.month.filter((month) => choice.first <= month && month <= choice.last);
  return months.length ? { ...choice, first: months[0], last: months.at(-1) } : choice;
}

// `panel` holds the blocks of the run, not yet drawn.
function applyChoice(panel, choice) {
  const book = restated(run.models[choice.model].rows, choice);
  if (!book.month.length) {
    panel.replaceChildren(element("p", { class: "gbm wide" }, `${choice.model} has no return in these months.`));
    return;
  }
  const verdict = document.querySelector(`template[data-model="${CSS.escape(choice.model)}"]`);
  panel.querySelector("[data-name=verdict]")?.replaceWith(verdict.content.cloneNode(true));
  for (const block of panel.children) {
    const isVerdict = block.dataset.name === "verdict";
    if (follow(block, book, choice) || (isWholeRun(choice) && (isVerdict || block.dataset.name === "limits"))) continue;
    const shown = isVerdict ? earnedIn({ ...run.choice, model: choice.model }) : earnedIn(run.choice);
    block.prepend(element("p", { class: "as-run" }, `Does not follow your choice. This is of ${inWords(shown)}.`));
  }
}
