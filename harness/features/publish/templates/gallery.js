const PAGE = 24;
const SEARCHED = ["file names", "labels", "answers", "replies", "thoughts"];

async function unpackAlbums() {
  const bytes = Uint8Array.from(atob(byId("samples").textContent), (char) => char.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { albums, texts, answers } = await new Response(stream).json();
  const lowered = texts.map((text) => text.toLowerCase());
  for (const answer of answers) answer.words = answer.said.join("\n").toLowerCase();
  const searchable = (turns, part) => turns.filter((_, at) => at % 3 === part).map((at) => lowered[at]).join("\n");
  const reply = (model, [answer, grades, crops, ...turns]) => {
    const { outcome, said, right, confidence, words } = answers[answer];
    return {
      model, outcome, said, right, confidence, crops, grades: texts[grades], turns: turns.map((at) => texts[at]),
      answers: words, thoughts: searchable(turns, 1), replies: searchable(turns, 2) + lowered[grades],
    };
  };
  return albums.map((album) => ({
    ...album,
    samples: album.samples.map(([id, split, variant, picture, truth, rows]) => ({
      id, split, variant, picture, truth, name: id.toLowerCase(), labels: truth.flat().join("\n").toLowerCase(),
      replies: rows.map((row, at) => row && reply(album.models[at], row)),
    })).sort((a, b) => (a.picture < 0) - (b.picture < 0)),
  }));
}

// Returns a function from a sample to those of its replies that pass the chosen filters.
function replyFilter(album, chosen) {
  const rank = album.fields.indexOf(chosen.rank);
  const ranks = rank < 0 ? album.fields.map((_, at) => at) : [rank];
  const [taxon, said, search] = [chosen.taxon, chosen.said, chosen.search].map((text) => text.trim().toLowerCase());
  const [inNames, inLabels, inAnswers, inReplies, inThoughts] = SEARCHED.map((place) => !chosen.in || chosen.in === place);
  const wasRight = (sample, model) => {
    const reply = sample.replies[album.models.indexOf(model)];
    if (!reply || ["failed", "unlabelled"].includes(reply.outcome)) return null;
    return rank < 0 ? reply.outcome === "right" : reply.right[rank];
  };
  const fitsSample = (sample) =>
    (chosen.perturbation === "any" || sample.variant === chosen.perturbation)
    && (!chosen.split || sample.split === chosen.split)
    && (!taxon || ranks.some((at) => sample.truth[at].some((name) => name.toLowerCase() === taxon)))
    && (!chosen.right || wasRight(sample, chosen.right) === true)
    && (!chosen.wrong || wasRight(sample, chosen.wrong) === false);
  const fitsReply = (reply) => reply
    && (!chosen.model || reply.model === chosen.model)
    && (!chosen.outcome || reply.outcome === chosen.outcome)
    && (!said || ranks.some((at) => reply.said[at].toLowerCase().split("; ").includes(said)));
  const isInReply = (reply) => (inAnswers && reply.answers.includes(search))
    || (inReplies && reply.replies.includes(search)) || (inThoughts && reply.thoughts.includes(search));
  return (sample) => {
    if (!fitsSample(sample)) return [];
    const isFound = !search || (inNames && sample.name.includes(search)) || (inLabels && sample.labels.includes(search));
    return sample.replies.filter((reply) => fitsReply(reply) && (isFound || isInReply(reply)));
  };
}

function offerChoices(form, album) {
  const distinct = (values) => [...new Set(values)].filter(Boolean);
  const present = new Set(album.samples.flatMap((sample) => sample.replies.map((reply) => reply?.outcome)));
  const variants = distinct(album.samples.map((sample) => sample.variant));
  const splits = distinct(album.samples.map((sample) => sample.split));
  const rivals = album.models.length > 1 ? album.models : [];
  const choices = {
    model: ["any", album.models], right: ["any", rivals], wrong: ["any", rivals],
    outcome: ["any", [...OUTCOMES.keys()].filter((outcome) => present.has(outcome))],
    rank: ["all", album.fields], split: ["any", splits],
    perturbation: ["none", variants.length ? ["any", ...variants] : []], in: ["everything", SEARCHED],
  };
  for (const [name, [blank, values]] of Object.entries(choices)) {
    form.elements[name].replaceChildren(new Option(blank, ""), ...values.map((value) => new Option(value, value)));
    form.elements[name].closest("label").hidden = !values.length;
  }
  const names = distinct(album.samples.flatMap((sample) => sample.truth.flat())).sort();
  byId("taxa").replaceChildren(...names.map((name) => new Option(name)));
}

async function startGallery() {
  const albums = await unpackAlbums();
  const [form, dialog] = [byId("filters"), byId("photo")];
  const fields = [...form.elements].filter((field) => field.name);
  const chosen = () => Object.fromEntries(fields.map((field) => [field.name, field.value]));
  const address = (more = {}) => `#${new URLSearchParams(Object.entries({ ...chosen(), ...more }).filter(([, value]) => value))}`;
  let album, matching, passing;

  function showMore() {
    const { rank, right, wrong } = chosen();
    const from = byId("cards").childElementCount;
    byId("cards").append(...matching.slice(from, from + PAGE).map((sample) => {
      const first = right || wrong ? [right, wrong] : passing(sample).map((reply) => reply.model);
      return card(sample, first, album.fields.indexOf(rank), address({ photo: sample.id }));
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

  function followAddress() {
    if (!location.hash.includes("=")) return dialog.close();
    const wanted = new URLSearchParams(location.hash.slice(1));
    const photo = wanted.get("photo");
    wanted.delete("photo");
    const isNew = `#${wanted}` !== address();
    if (isNew) choose(wanted);
    if (isNew || !(photo || dialog.open)) byId("gallery").scrollIntoView();
    const sample = album.samples.find((one) => one.id === photo);
    if (!sample) return dialog.close();
    dialog.replaceChildren(...sideBySide(album, sample));
    dialog.showModal();
  }

  const keepInAddress = () => history.replaceState(null, "", address());
  const reset = () => choose(new URLSearchParams({ set: form.elements.set.value }));
  form.elements.set.append(...albums.map((one, at) => new Option(one.title, at + 1)));
  form.elements.set.closest("label").hidden = albums.length < 2;
  form.addEventListener("input", (event) => { (event.target.name === "set" ? reset : filter)(); keepInAddress(); });
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("clear").addEventListener("click", () => { reset(); keepInAddress(); });
  byId("more").addEventListener("click", showMore);
  dialog.addEventListener("close", () => location.hash.includes("photo=") && keepInAddress());
  // A link to the address that is already shown changes nothing, and would not scroll.
  document.addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && followAddress());
  addEventListener("hashchange", followAddress);
  reset();
  followAddress();
}
