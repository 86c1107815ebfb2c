const PAGE = 24;

async function unpackAlbums() {
  const binary = atob(byId("samples").textContent);
  const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { albums, texts, answers } = await new Response(stream).json();
  let lowerCase;
  const lowered = () => (lowerCase ??= texts.map((text) => text.toLowerCase()));
  for (const answer of answers) answer.words = answer.said.join("\n").toLowerCase();
  return albums.map((album) => {
    const used = new Set();
    const reply = (model, [number, grades, steps, ...turns]) => {
      const { outcome, outcomes, said, right, confidence, words } = answers[number];
      used.add(answers[number]);
      return { model, outcome, outcomes, said, right, confidence, words, steps, turns, texts, grades: texts[grades] };
    };
    const samples = album.samples.map(([id, split, variant, pictures, truth, rows]) => ({
      id, split, variant, pictures, truth, name: id.toLowerCase(), labels: truth.flat().join("\n").toLowerCase(),
      replies: rows.map((row, at) => row && reply(album.models[at], row)),
    }));
    const isPictured = (sample) => sample.pictures[0] >= 0;
    return { ...album, lowered, answers: [...used], samples: samples.sort((a, b) => isPictured(b) - isPictured(a)) };
  });
}

// The address is the gallery's whole state: every change goes into it, and it is followed back.
async function startGallery() {
  const albums = await unpackAlbums();
  const [form, dialog] = [byId("filters"), byId("photo")];
  const fields = [...form.elements].filter((field) => field.name);
  const chosen = () => Object.fromEntries(fields.map((field) => [field.name, field.value]));
  const address = (more = {}) => `#${new URLSearchParams(Object.entries({ ...chosen(), ...more }).filter(([, value]) => value))}`;
  const rank = () => album.fields.indexOf(chosen().rank);
  let album, matching, passing, typingIn, opened;

  function showMore() {
    const { right, wrong } = chosen();
    const from = byId("cards").childElementCount;
    byId("cards").append(...matching.slice(from, from + PAGE).map((sample) => {
      const first = right || wrong ? [right, wrong] : passing(sample).map((reply) => reply.model);
      return card(sample, first, rank(), address({ photo: sample.id }));
    }));
    byId("more").hidden = from + PAGE >= matching.length;
  }

  function filter() {
    passing = replyFilter(album, chosen());
    matching = album.samples.filter((sample) => passing(sample).length);
    byId("shown").textContent = `${matching.length.toLocaleString("en")} of ${album.samples.length.toLocaleString("en")} samples`;
    byId("outcome-meaning").textContent = OUTCOMES.get(chosen().outcome) ?? "";
    byId("cards").replaceChildren();
    showMore();
  }

  function choose(wanted) {
    const next = albums[wanted.get("set") - 1] ?? albums[0];
    if (next !== album) offerChoices(form, (album = next));
    for (const field of fields) {
      field.value = wanted.get(field.name) ?? "";
      if (field.selectedIndex < 0) field.selectedIndex = 0;
    }
    filter();
  }

  function sayUnknown(pairs) {
    const named = pairs.map(([name, value]) => `${name} “${value}”`).join(", ");
    byId("unknown").textContent = `The address asks for ${named}, which this report lacks. That is ignored here.`;
    byId("unknown").hidden = !pairs.length;
  }

  function open(sample) {
    opened = sample;
    dialog.replaceChildren(...sideBySide(album, sample, rank()));
    if (!dialog.open) dialog.showModal();
    dialog.scrollTop = 0;
    dialog.querySelector("button").focus({ preventScroll: true });
  }

  function followAddress() {
    const isGallery = location.hash.includes("=");
    const wanted = new URLSearchParams(isGallery ? location.hash.slice(1) : "set=1");
    const photo = wanted.get("photo");
    wanted.delete("photo");
    const isNew = !album || `#${wanted}` !== address();
    if (isNew) choose(wanted);
    const sample = album.samples.find((one) => one.id === photo);
    const unknown = [...wanted].filter(([name, value]) => value !== chosen()[name]);
    sayUnknown(photo && !sample ? [...unknown, ["photo", photo]] : unknown);
    if (isGallery && (isNew || !(photo || dialog.open))) byId("gallery").scrollIntoView();
    typingIn = null;
    if (sample) open(sample);
    else dialog.close();
  }

  // Each change is one step for the Back button, except that a typed word is one step in all.
  function keepInAddress(field) {
    const isSameWord = field?.tagName === "INPUT" && field === typingIn;
    if (address() !== location.hash) history[isSameWord ? "replaceState" : "pushState"](null, "", address());
    typingIn = field;
    sayUnknown([]);
  }

  function closed() {
    if (dialog.open) return;
    if (new URLSearchParams(location.hash.slice(1)).get("photo") === opened.id) history.replaceState(null, "", address());
    [...byId("cards").querySelectorAll("a")].find((link) => link.dataset.sample === opened.id)?.focus();
  }

  const reset = () => choose(new URLSearchParams({ set: form.elements.set.value }));
  form.elements.set.append(...albums.map((one, at) => new Option(one.title, at + 1)));
  form.elements.set.closest("label").hidden = albums.length < 2;
  form.addEventListener("input", ({ target }) => { (target.name === "set" ? reset : filter)(); keepInAddress(target); });
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("clear").addEventListener("click", () => { reset(); keepInAddress(); });
  byId("more").addEventListener("click", showMore);
  dialog.addEventListener("close", closed);
  // A link to the address that is already shown changes nothing, and would not scroll.
  document.addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && followAddress());
  addEventListener("hashchange", followAddress);
  followAddress();
}
