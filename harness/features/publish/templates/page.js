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

async function saveFigure(figure, format) {
  const svg = figure.querySelector("svg");
  let blob = new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
  if (format === "png") blob = await asPng(svg, blob);
  if (format === "csv") blob = new Blob([figure.dataset.csv], { type: "text/csv" });
  const name = figure.dataset.title.toLowerCase().replace(/[^a-z0-9]+/g, "-");
  Object.assign(element("a"), { href: URL.createObjectURL(blob), download: `${name}.${format}` }).click();
}

function startFigures() {
  for (const button of document.querySelectorAll("[data-save]")) {
    button.addEventListener("click", () => saveFigure(button.closest("figure"), button.dataset.save));
  }
  for (const point of document.querySelectorAll(".role-mark path[aria-label]")) {
    const tip = document.createElementNS(point.namespaceURI, "title");
    tip.textContent = point.getAttribute("aria-label");
    point.append(tip);
  }
}

async function start() {
  startFigures();
  if (byId("gallery")) await startGallery();
  document.body.classList.add("ready");
}
