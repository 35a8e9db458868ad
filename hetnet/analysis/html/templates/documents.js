// The table. Only one page of rows is ever in the document.
const PAGE = 25, PREVIEW = 320, VALUES = 8, OPTIONS = 2000;
const docs = await unpacked("documents").json();
const everyone = [...docs.id.keys()];
const byOrder = {};
let haystacks, found, terms, exact = null, page = 0;

const number = (count) => count.toLocaleString("en");

function haystack(row) {
  const values = docs.columns.flatMap(([, cells]) => cells[row]);
  const name = docs.classes[docs.label[row]]?.name;
  return [docs.id[row], docs.text[row], name, ...values].join("\n").toLowerCase();
}

// `exact` is {name, value, test}: an id or a metadata value that was clicked.
function filter() {
  const label = $("class-filter").value, below = +$("confidence-filter").value, sign = +$("order").value;
  terms = [...$("search").value.toLowerCase().matchAll(/["“]([^"”]+)["”]?|[^\s"“”]+/g)].map((match) => match[1] ?? match[0]);
  if (terms.length) haystacks ??= everyone.map(haystack);
  byOrder[sign] ??= [...everyone].sort((a, b) => sign * (docs.confidence[a] - docs.confidence[b]));
  found = byOrder[sign].filter((row) =>
    docs.confidence[row] < below
    && (label === "" || docs.label[row] === +label || docs.path[row].includes(+label))
    && (!exact || exact.test(row))
    && terms.every((term) => haystacks[row].includes(term)));
  $("count").textContent = `${number(found.length)} of ${number(everyone.length)} documents`;
  $("value-filter").replaceChildren(exact ? element("span", { className: "chip" }, `${exact.name}: ${exact.value}`) : "");
  $("clear").hidden = !(terms.length || label || below <= 1 || exact);
  show(0);
}

function show(wanted) {
  page = wanted;
  const pages = Math.max(1, Math.ceil(found.length / PAGE));
  $("rows").replaceChildren(...found.slice(page * PAGE, (page + 1) * PAGE).map(tableRow));
  $("page").textContent = found.length ? `Page ${number(page + 1)} of ${number(pages)}` : "No document matches";
  $("previous").disabled = page === 0;
  $("next").disabled = page === pages - 1;
}

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

function pattern() {
  return new RegExp(`(${terms.map(literal).sort((a, b) => b.length - a.length).join("|") || "(?!)"})`, "iu");
}

const marked = (text) => text.split(pattern()).map((part, place) => (place % 2 ? element("mark", {}, part) : part));

// The opening, or the stretch around the first match if the opening doesn't have it.
function textCell(text) {
  if (!text) return element("p", { className: "text muted" }, "No text");
  const match = text.search(pattern()), start = match > PREVIEW - 40 ? match - 80 : 0;
  const preview = text.slice(start, start + PREVIEW).replace(/\s*\n\s*/g, " · ");
  const cell = element("p", { className: "text" }, start ? "…" : "", ...marked(preview));
  const onclick = () => cell.replaceChildren(...marked(text));
  if (start + PREVIEW < text.length) cell.append("…");
  if (start || text.length > PREVIEW) cell.append(" ", element("button", { className: "link", onclick }, "more"));
  return cell;
}

function valueList(name, values, most = VALUES) {
  const chips = values.slice(0, most).map((value) =>
    element("button", { className: "chip", onclick: () => showValue(name, value) }, ...marked(value)));
  const list = element("small", {}, `${name} `, ...chips);
  const onclick = () => list.replaceWith(valueList(name, values, Infinity));
  if (values.length > most) list.append(element("button", { className: "link", onclick }, `${values.length - most} more`));
  return list;
}

function tableRow(row) {
  const label = docs.classes[docs.label[row]], confidence = docs.confidence[row];
  const values = docs.columns.filter(([, cells]) => cells[row].length).map(([name, cells]) => valueList(name, cells[row]));
  const others = docs.top[row].filter(([other, score]) => other !== docs.label[row] && score >= 0.05).map(([other, score]) => {
    const { name, full } = docs.classes[other];
    return element("small", { title: full }, `${docs.path[row].includes(other) ? "and" : "or"} ${name} ${score.toFixed(2)}`);
  });
  return element("tr", {},
    element("td", {},
      element("small", { className: "id" }, ...marked(docs.id[row])),
      textCell(docs.text[row]),
      element("div", { className: "values" }, ...values)),
    element("td", {}, element("strong", { title: label?.full ?? "" }, ...marked(label?.name ?? "No label")), ...others),
    element("td", {}, confidence === 1 ? "example" : confidence.toFixed(2), element("i", { style: `width:${100 * confidence}%` })));
}

function showOnly({ search = "", label = "", value = null }) {
  $("search").value = search;
  $("class-filter").value = label;
  $("confidence-filter").value = "2";
  exact = value;
  filter();
  $("documents").scrollIntoView();
}

function showValue(name, value) {
  const [, cells] = docs.columns.find(([own]) => own === name);
  showOnly({ value: { name, value, test: (row) => cells[row].includes(value) } });
}

// Only letters that have case go on with a word: Chinese and Japanese have no spaces to end one.
function showWord(value) {
  const whole = new RegExp(`(?<![\\p{LC}\\p{N}])${literal(value)}(?![\\p{LC}\\p{N}])`, "iu");
  showOnly({ search: value, value: { name: "whole word", value, test: (row) => whole.test(docs.text[row]) } });
}

const sizes = new Map();
for (const button of $("evidence").querySelectorAll("[data-filter]")) sizes.set(+button.dataset.filter, 0);
for (const row of everyone) {
  for (const label of new Set([docs.label[row], ...docs.path[row]])) sizes.set(label, (sizes.get(label) ?? 0) + 1);
}
// Of very many classes, the filter offers those that the page describes, and the largest.
const offered = [...sizes].sort(([, a], [, b]) => b - a).filter(([label], place) => place < OPTIONS || $(`class-${label}`));
const options = offered.map(([label, size]) => [docs.classes[label]?.full ?? "No label", label, size]);
options.sort(([a], [b]) => a.localeCompare(b));
$("class-filter").append(...options.map(([name, label, size]) => new Option(`${name} (${number(size)})`, label)));

for (const id of ["search", "class-filter", "confidence-filter", "order"]) $(id).addEventListener("input", filter);
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  $(id).addEventListener("click", () => {
    show(page + step);
    $("documents").scrollIntoView();
  });
}
$("clear").addEventListener("click", () => showOnly({}));
onClick("filter", ({ filter: label }) => showOnly({ label }));
onClick("id", ({ id }) => showOnly({ value: { name: "id", value: id, test: (row) => docs.id[row] === id } }));
onClick("value", ({ column, value }) => (column ? showValue(column, value) : showWord(value)));

filter();
await drawFigures();
