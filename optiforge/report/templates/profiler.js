// `model` maps a setting to three numbers for each response, and then the flags. Users' text is only set as text.
const root = document.getElementById("profiler");
const {start, factors, responses, flags, mixture, ranges} = JSON.parse(root.querySelector(".study").textContent);
const POINTS = 21, HEIGHT = 68, PAD = 7;
const COLUMNS = Math.min(responses.length, 5), WIDTH = Math.min(Math.floor(670 / COLUMNS) - 12, 330);
const shown = responses.slice(0, COLUMNS).map((_, k) => k);  // the response in each column of curves
const extents = responses.map(({low, high, classes}) => classes ? [0, 1] : [low, high].filter(Number.isFinite));
let setting = [...start], curves = [], pending;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function shape(svg, tag, attributes) {
  const element = svg.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const short = (value, digits = 6) => String(Number(value.toPrecision(digits)));
const percent = chance => chance > 0.995 ? "over 99 %" : chance < 0.005 ? "under 1 %" : `${Math.round(100 * chance)} %`;
const title = ({name, unit, classes, followed}) =>
  classes ? `chance that ${name} is ${classes[followed]}` : unit ? `${name} (${unit})` : name;

// With the decimals that show two digits of `spread`.
function rounded(value, spread) {
  const decimals = 1 - Math.floor(Math.log10(spread));
  if (!(spread > 1e-6 * Math.abs(value)) || Math.abs(decimals) > 9) return short(value);
  return (Number(value.toFixed(Math.max(decimals, 0))) + 0).toFixed(Math.max(decimals, 0));
}

// The nearest value that a factor can be set to.
function snapped({low, high, step, values}, value) {
  if (values) return values.reduce((best, one) => Math.abs(one - value) < Math.abs(best - value) ? one : best);
  const inside = Math.min(Math.max(value, low), high);
  return step ? Number(short(low + step * Math.round((inside - low) / step), 14)) : inside;
}

function moved(j, value) {
  const next = setting.map((old, i) => i === j ? value : old);
  if (!mixture?.columns.includes(j)) return next;
  // The others share what is left as they did, counted from their lows. What bounds and steps leave over is handed on.
  const others = mixture.columns.filter(i => i !== j), sum = (list, of) => list.reduce((all, i) => all + of(i), 0);
  const spare = i => setting[i] - factors[i].low + 1e-12;
  const scale = (mixture.total - value - sum(others, i => factors[i].low)) / sum(others, spare);
  for (const i of others) next[i] = snapped(factors[i], factors[i].low + scale * spare(i));
  for (const i of others) next[i] = snapped(factors[i], next[i] + mixture.total - sum(mixture.columns, k => next[k]));
  return next;
}

function verdict({low, high}, value, from, to) {
  if (low === null && high === null) return ["", ""];
  const limits = low === null ? `at most ${high}` : high === null ? `at least ${low}` : `${low} to ${high}`;
  const inside = x => x >= (low ?? -Infinity) && x <= (high ?? Infinity);
  if (!inside(value)) return ["bad", `✗ outside the limits (${limits})`];
  return inside(from) && inside(to) ? ["good", `✓ within the limits (${limits})`]
                                    : ["close", `! may miss the limits (${limits})`];
}

const cards = responses.map(response => {
  const card = add(root.querySelector(".cards"), "div", {className: "card"});
  add(card, "div", {className: "quiet", textContent: response.name});
  const [value, range, judged] = ["value", "range", "verdict"].map(className => add(card, "div", {className}));
  if (response.doubtful) add(card, "div", {className: "verdict bad", textContent: "no better than the average"});
  return (prediction, from, to) => {
    Object.assign(card.dataset, {value: prediction, low: from, high: to});
    let texts = ["no value here", ""], [mood, words] = ["", ""];
    if (response.classes) {
      texts = [response.classes[prediction], `with a chance of ${percent(from)}`];
    } else if (Number.isFinite(prediction)) {
      const text = x => response.whole ? String(x) : rounded(x, to - from);
      texts = [`${text(prediction)} ${response.unit}`, text(from) === text(to) ? "" : `${text(from)} to ${text(to)}`];
      [mood, words] = verdict(response, prediction, from, to);
    }
    [value.textContent, range.textContent] = texts;
    Object.assign(judged, {className: `verdict ${mood}`, textContent: words});
  };
});

shown.forEach((k, column) => {
  const head = add(root.querySelector("thead tr"), "th");
  if (responses.length === COLUMNS) return head.append(title(responses[k]));
  const choice = add(head, "select", {ariaLabel: "The response in this column"});
  responses.forEach(response => add(choice, "option", {textContent: title(response)}));
  choice.selectedIndex = k;
  choice.onchange = () => { shown[column] = choice.selectedIndex; draw(); };
});

const rows = factors.map((factor, j) => {
  const row = add(root.querySelector("tbody"), "tr"), cell = add(row, "th", {className: "name"});
  const {low, high, step, values, labels} = factor, named = {ariaLabel: factor.name, disabled: low === high};
  const set = value => { setting = moved(j, snapped(factor, value)); update(); };
  add(cell, "div", {textContent: title(factor)});
  let show;
  if (labels) {
    const choice = add(cell, "select", named);
    labels.forEach(label => add(choice, "option", {textContent: label}));
    choice.oninput = choice.onchange = () => set(choice.selectedIndex);
    show = value => { choice.selectedIndex = value; };
  } else {
    const scale = values ? {min: 0, max: values.length - 1, step: 1} : {min: low, max: high, step: step ?? "any"};
    const slider = add(cell, "input", {type: "range", ...scale, ...named});
    if (ranges && high > low) {
      const place = x => 100 * (values ? values.indexOf(x) / (values.length - 1) : (x - low) / (high - low));
      const [from, to] = ranges[j].map(place);
      add(add(cell, "div", {className: "track"}), "div", {style: `left: ${from}%; right: ${100 - to}%`});
    }
    const line = add(cell, "div", {className: "line"});
    add(line, "span", {textContent: short(low)});
    const box = add(line, "input", {type: "number", step: step ?? "any", min: low, max: high, ...named});
    add(line, "span", {textContent: short(high)});
    slider.oninput = () => set(values ? values[slider.value] : slider.valueAsNumber);
    box.onchange = () => set(box.value ? box.valueAsNumber : setting[j]);
    show = value => {
      slider.value = values ? values.indexOf(value) : value;
      box.value = step || values ? value : rounded(value, (high - low) / 100);
    };
  }
  return {show, plots: shown.map(() => shape(add(row, "td"), "svg", {width: WIDTH, height: HEIGHT}))};
});

function curve(j) {
  const factor = factors[j], {low, high, values} = factor;
  const even = Array.from({length: POINTS}, (_, i) => snapped(factor, low + (high - low) * i / (POINTS - 1)));
  return [...new Set([...values ?? even, setting[j]])].sort((a, b) => a - b).map(x => {
    const outputs = model(moved(j, x));
    const bands = responses.map(({classes}, k) =>
      classes ? Array(3).fill(outputs[3 * k + 2]) : outputs.slice(3 * k, 3 * k + 3));
    return {x, bands, chosen: x === setting[j], supported: !outputs.slice(3 * responses.length).some(Boolean)};
  });
}

function plot(svg, j, k, curve) {
  const {low, high, labels} = factors[j];
  const [bottom, top] = extents[k], margin = labels ? WIDTH / (2 * labels.length) : PAD;
  const X = x => margin + (WIDTH - 2 * margin) * (high > low ? (x - low) / (high - low) : 0.5);
  const Y = y => HEIGHT - PAD - (HEIGHT - 2 * PAD) * (top > bottom ? (y - bottom) / (top - bottom) : 0.5);
  const has = (point, part) => Number.isFinite(point.bands[k][part]);
  const at = (point, part) => `${X(point.x).toFixed(1)} ${Y(point.bands[k][part]).toFixed(1)}`;
  const path = (name, pieces) => shape(svg, "path", {class: name, d: pieces.join("")});
  const stretches = labels ? curve.map(point => [point, point]) : curve.slice(1).map((point, i) => [curve[i], point]);
  const having = (...parts) => stretches.filter(ends => ends.every(end => parts.every(part => has(end, part))));
  const line = supported => having(0).filter(([a, b]) => (a.supported && b.supported) === supported)
    .map(([a, b]) => `M${at(a, 0)}L${at(b, 0)}`);
  svg.replaceChildren();
  svg.classList.toggle("levels", Boolean(labels));
  if (ranges && !labels) path("window", [`M${X(ranges[j][0])} 0V${HEIGHT}H${X(ranges[j][1])}V0Z`]);
  path("band", having(1, 2).map(([a, b]) => `M${at(a, 1)}L${at(a, 2)}L${at(b, 2)}L${at(b, 1)}Z`));
  path("limit", [responses[k].low, responses[k].high].filter(Number.isFinite).map(y => `M0 ${Y(y)}H${WIDTH}`));
  path("unsupported", line(false));
  path("supported", line(true));
  path("here", curve.filter(one => one.chosen && has(one, 0)).map(one => `M${at(one, 0)}m0 -6l6 6l-6 6l-6 -6Z`));
  if (svg.closest("tr").sectionRowIndex > 0 || !(top > bottom)) return;
  for (const [y, place] of [[top, 10], [bottom, HEIGHT - 3]]) {
    shape(svg, "text", {x: 0, y: place}).textContent = responses[k].classes ? `${100 * y} %` : rounded(y, top - bottom);
  }
}

// A column has one scale, which only grows, so that curves can be compared and do not jump.
function draw() {
  responses.forEach((_, k) => {
    const all = [...extents[k], ...curves.flat().flatMap(point => point.bands[k])].filter(Number.isFinite);
    extents[k] = [Math.min(...all), Math.max(...all)];
  });
  curves.forEach((curve, j) => shown.forEach((k, column) => plot(rows[j].plots[column], j, k, curve)));
}

// The curves take turns and give way after a few milliseconds, so that a slider stays smooth under a large model.
let turn = 0;
function redraw(left, patience) {
  const deadline = performance.now() + patience;
  do {
    curves[turn] = curve(turn);
    turn = (turn + 1) % factors.length;
  } while (--left && performance.now() < deadline);
  draw();
  root.ariaBusy = left > 0;
  if (left) pending = setTimeout(redraw, 0, left, patience);
}

function update(patience = 25) {
  const outputs = model(setting), raised = flags.filter((_, i) => outputs[3 * responses.length + i]);
  const outside = factors.filter((_, j) => ranges && (setting[j] < ranges[j][0] || setting[j] > ranges[j][1]));
  if (outside.length) raised.unshift(`outside the window in ${outside.map(({name}) => name).join(", ")}`);
  rows.forEach((row, j) => row.show(setting[j]));
  cards.forEach((card, k) => card(...outputs.slice(3 * k, 3 * k + 3)));
  const status = root.querySelector(".flags");
  const calm = `${ranges ? "Inside the window. " : ""}No warnings about the data or the constraints here.`;
  status.textContent = raised.length ? `Take care: ${raised.join("; ")}.` : calm;
  status.className = raised.length ? "flags warning" : "flags quiet";
  clearTimeout(pending);
  redraw(factors.length, patience);
}

root.querySelector(".reset").onclick = () => { setting = [...start]; update(); };
addEventListener("beforeprint", () => update(Infinity));
update();
