const byId = (id) => document.getElementById(id);

// Text only ever enters the page as a text node.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

async function asPng(svg, blob) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(blob) });
  await image.decode();
  const canvas = new OffscreenCanvas(4 * svg.width.baseVal.value, 4 * svg.height.baseVal.value);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

async function save(source, format) {
  let blob = new Blob([source.dataset.csv], { type: "text/csv" });
  if (format !== "csv") {
    const svg = source.querySelector("svg");
    blob = new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
    if (format === "png") blob = await asPng(svg, blob);
  }
  const name = source.dataset.title.toLowerCase().replace(/[^a-z0-9]+/g, "-");
  Object.assign(element("a"), { href: URL.createObjectURL(blob), download: `${name}.${format}` }).click();
}

// A row is [truth, said, count] for a confusion, and [name, F1, count] for a weak taxon.
function mistakeItem(list, [name, second, count]) {
  const link = (filters, ...parts) => Object.assign(element("a", "", ...parts), { href: `${list.dataset.filters}&${new URLSearchParams(filters)}` });
  if (list.className === "confusions") {
    return element("li", "", link({ taxon: name, said: second }, name, element("small", "", " taken for "), second), element("b", "", `${count}`));
  }
  return element("li", "", link({ either: name }, name), element("b", "", `F1 ${second.toFixed(2)} `, element("small", "", `n = ${count}`)));
}

function startMistakes() {
  for (const list of document.querySelectorAll("ol[data-rows]")) {
    const rows = JSON.parse(list.dataset.rows);
    const show = (some) => some.forEach((row) => list.append(mistakeItem(list, row)));
    const rest = list.nextElementSibling?.closest(".rest");
    show(rows.slice(0, list.dataset.first));
    rest?.addEventListener("click", () => { show(rows.slice(list.dataset.first)); rest.remove(); });
  }
}

function startMetricSearch() {
  for (const field of document.querySelectorAll(".find-metric")) {
    field.addEventListener("input", () => {
      const words = field.value.toLowerCase().split(/\s+/);
      const rows = [...field.closest("details").querySelectorAll("tbody tr")];
      for (const row of rows) row.hidden = !words.every((word) => row.cells[0].textContent.toLowerCase().includes(word));
      field.nextElementSibling.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
    });
  }
}

function startFigures() {
  for (const button of document.querySelectorAll("[data-save]")) {
    button.addEventListener("click", () => save(button.closest("[data-csv]"), button.dataset.save));
  }
  for (const point of document.querySelectorAll(".role-mark path[aria-label]")) {
    const tip = document.createElementNS(point.namespaceURI, "title");
    tip.textContent = point.getAttribute("aria-label");
    point.append(tip);
  }
}

async function start() {
  startFigures();
  startMistakes();
  startMetricSearch();
  if (byId("gallery")) await startGallery();
  document.body.classList.add("ready");
}
