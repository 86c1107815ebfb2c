"use strict";
const PAGE = 24;
const byId = (id) => document.getElementById(id);

// Text only ever enters the page as a text node.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function drawChart(holder) {
  const { data, layout } = JSON.parse(holder.dataset.figure);
  const axis = (own = {}) => ({
    automargin: true, gridcolor: "#eef0f2", zeroline: false, fixedrange: true, hoverformat: ".3f",
    ...own, title: { text: own.title, standoff: 8 },
  });
  const look = {
    ...layout, xaxis: axis(layout.xaxis), yaxis: axis(layout.yaxis), showlegend: false,
    margin: { l: 10, r: 10, t: 10, b: 10 }, hovermode: "closest", hoverlabel: { namelength: -1 },
    font: { family: "system-ui, sans-serif", color: "#1c2b33" },
  };
  return Plotly.newPlot(holder, data, look, { responsive: true, displayModeBar: false });
}

async function unpackSamples() {
  const bytes = Uint8Array.from(atob(byId("samples").textContent), (char) => char.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { runs, texts } = await new Response(stream).json();
  return runs.flatMap((run) => run.rows.map(([picture, ...cells]) => {
    const [id, split, outcome, prompt, reply, truth, said, grades] = cells.map((at) => texts[at]);
    const words = `${id}\n${truth}\n${said}\n${reply}\n${grades}`.toLowerCase();
    return { run: run.name, fields: run.fields, picture, id, split, outcome, prompt, reply, truth, said, grades, words };
  }));
}

function card(sample, pictures) {
  const [truth, said] = [sample.truth.split("\t"), sample.said.split("\t")];
  const rows = sample.fields.map((field, at) => {
    const missed = truth[at] && said[at].split(" (")[0] !== truth[at];
    return element("tr", "", element("th", "", field), element("td", "", truth[at] || "–"),
      element("td", missed ? "miss" : "", said[at]));
  });
  const header = element("tr", "", ...["", "truth", "answer"].map((title) => element("th", "", title)));
  const fold = (title, text) => element("details", "", element("summary", "", title), element("pre", "", text));
  const made = element("article", "card",
    element("h3", "", sample.id, element("span", `tag ${sample.outcome}`, sample.outcome)),
    element("p", "caption", `${sample.run} · ${sample.split}`),
    element("table", "", element("thead", "", header), element("tbody", "", ...rows)),
    ...(sample.grades ? [element("pre", "", sample.reply), element("p", "caption grades", sample.grades)]
      : [fold("Raw reply", sample.reply || "(none)")]),
    fold("Exact prompt", sample.prompt || "(not recorded)"));
  if (sample.picture >= 0) {
    made.prepend(Object.assign(new Image(), { src: pictures[sample.picture], alt: sample.id }));
  }
  return made;
}

async function startGallery() {
  const samples = await unpackSamples();
  const pictures = JSON.parse(byId("pictures").textContent);
  const form = byId("filters");
  const choices = ["run", "split", "outcome"];
  for (const name of choices) {
    const values = [...new Set(samples.map((sample) => sample[name]))];
    form.elements[name].append(new Option("all", ""), ...values.map((value) => new Option(value, value)));
  }
  let matching = [];
  function showMore() {
    const from = byId("cards").childElementCount;
    byId("cards").append(...matching.slice(from, from + PAGE).map((sample) => card(sample, pictures)));
    byId("more").hidden = from + PAGE >= matching.length;
  }
  function filter() {
    const search = form.elements.search.value.trim().toLowerCase();
    const chosen = choices.map((name) => [name, form.elements[name].value]).filter(([, value]) => value);
    matching = samples.filter((s) => chosen.every(([name, value]) => s[name] === value) && s.words.includes(search));
    byId("shown").textContent = `${matching.length.toLocaleString("en")} of ${samples.length.toLocaleString("en")} replies`;
    byId("cards").replaceChildren();
    showMore();
  }
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("more").addEventListener("click", showMore);
  filter();
}

Promise.all([...[...document.querySelectorAll(".chart")].map(drawChart), startGallery()])
  .then(() => document.body.classList.add("ready"));
