const SEARCHED = ["file names", "labels", "answers", "replies", "thoughts"];

// Returns a test of a lower-case name. A whole name matches only itself, and a part matches as it is typed.
function nameTest(album, typed) {
  const text = typed.trim().toLowerCase();
  if (!text) return null;
  return album.names.has(text) ? (name) => name === text : (name) => name.includes(text);
}

// Returns a function from a sample to those of its replies that pass the chosen filters.
function replyFilter(album, chosen) {
  const rank = album.fields.indexOf(chosen.rank);
  const ranks = rank < 0 ? album.fields.map((_, at) => at) : [rank];
  const [taxon, said, either] = [chosen.taxon, chosen.said, chosen.either].map((text) => nameTest(album, text));
  const search = chosen.search.trim().toLowerCase();
  const [inNames, inLabels, inAnswers, inReplies, inThoughts] = SEARCHED.map((place) => !chosen.in || chosen.in === place);
  const isLabelled = (sample, test) => ranks.some((at) => sample.truth[at].some((name) => test(name.toLowerCase())));
  const hasSaid = (reply, test) => ranks.some((at) => reply.said[at].toLowerCase().split("; ").some(test));
  const wasRight = (sample, model) => {
    const reply = sample.replies[album.models.indexOf(model)];
    if (!reply || ["failed", "unlabelled"].includes(reply.outcome)) return null;
    return rank < 0 ? reply.outcome === "right" : reply.right[rank];
  };
  const fitsSample = (sample) =>
    (chosen.perturbation === "any" || sample.variant === chosen.perturbation)
    && (!chosen.split || sample.split === chosen.split)
    && (!taxon || isLabelled(sample, taxon))
    && (!chosen.right || wasRight(sample, chosen.right) === true)
    && (!chosen.wrong || wasRight(sample, chosen.wrong) === false);
  const fitsReply = (sample, reply) => reply
    && (!chosen.model || reply.model === chosen.model)
    && (!chosen.outcome || outcomeAt(reply, rank) === chosen.outcome)
    && (!said || hasSaid(reply, said))
    && (!either || isLabelled(sample, either) || hasSaid(reply, either));
  // Each turn has three texts: its prompt, its thoughts and its reply.
  const isInTurns = (reply, part) => reply.turns.some((number, at) => at % 3 === part && album.lowered()[number].includes(search));
  const isInReply = (reply) => (inAnswers && reply.words.includes(search)) || (inThoughts && isInTurns(reply, 1))
    || (inReplies && (isInTurns(reply, 2) || reply.grades.toLowerCase().includes(search)));
  return (sample) => {
    if (!fitsSample(sample)) return [];
    const isFound = !search || (inNames && sample.name.includes(search)) || (inLabels && sample.labels.includes(search));
    return sample.replies.filter((reply) => fitsReply(sample, reply) && (isFound || isInReply(reply)));
  };
}

function offerChoices(form, album) {
  const distinct = (values) => [...new Set(values)].filter(Boolean);
  const present = new Set(album.answers.flatMap((answer) => [answer.outcome, ...answer.outcomes]));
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
  const labels = distinct(album.samples.flatMap((sample) => sample.truth.flat())).sort();
  byId("taxa").replaceChildren(...labels.map((name) => new Option(name)));
  const given = distinct(album.answers.flatMap((answer) => answer.said)).flatMap((names) => names.split("; "));
  album.names = new Set([...labels, ...given].map((name) => name.toLowerCase()));
}
