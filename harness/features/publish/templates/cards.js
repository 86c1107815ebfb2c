const MOST_ON_A_CARD = 4;
const PICTURES = byId("pictures").textContent.split(" ");
const WHY_MISSING = JSON.parse(byId("why-missing").textContent);
const OUTCOMES = new Map(JSON.parse(byId("outcomes").textContent));

const outcomeTag = (outcome) =>
  Object.assign(element("span", `tag ${outcome}`, outcome), { title: OUTCOMES.get(outcome) });
const markClass = (right) => (right === null ? "" : right ? "hit" : "miss");
const truthAt = (sample, at) => sample.truth[at].join("; ");
const outcomeAt = (reply, rank) => (rank < 0 ? reply.outcome : reply.outcomes[rank]);

// A picture that the report lacks has a negative number, which says why.
function picture(number, alt, className = "") {
  if (number < 0) return element("p", `missing ${className}`, WHY_MISSING[number]);
  return Object.assign(new Image(), { src: PICTURES[number], alt, className });
}

function views(sample) {
  const numbers = sample.pictures.filter((number, at) => number >= 0 || sample.pictures.indexOf(number) === at);
  return numbers.length > 0 && element("div", "views", ...numbers.map((number) => picture(number, sample.id)));
}

function about(sample) {
  const finest = sample.truth.findLast((names) => names.length)?.join("; ") ?? "no label";
  return [finest, sample.split, sample.variant].filter(Boolean).join(" · ");
}

// A card shows a reply at the chosen rank, or else at its first wrong one, or else at its finest.
function rankToShow(reply, rank) {
  if (rank >= 0) return rank;
  const miss = reply.outcome === "invented" ? -1 : reply.right.indexOf(false);
  return miss >= 0 ? miss : Math.max(0, reply.said.findLastIndex((name) => name !== "Unknown"));
}

function card(sample, firstModels, rank, address) {
  const replies = sample.replies.filter(Boolean);
  replies.sort((a, b) => firstModels.includes(b.model) - firstModels.includes(a.model));
  const lines = replies.slice(0, MOST_ON_A_CARD).map((reply) => {
    const at = rankToShow(reply, rank);
    const label = reply.right[at] === false && truthAt(sample, at);
    return element("li", "", element("span", "model", reply.model), outcomeTag(outcomeAt(reply, rank)),
      element("span", `said ${markClass(reply.right[at])}`, reply.said[at], label && element("small", "", ` for ${label}`)));
  });
  const rest = replies.slice(MOST_ON_A_CARD).map((reply) => outcomeAt(reply, rank));
  const counts = [...new Set(rest)].map((outcome) => `${rest.filter((one) => one === outcome).length} ${outcome}`);
  const link = Object.assign(element("a", "",
    PICTURES[0] && views(sample), element("h3", "", sample.id), element("p", "caption", about(sample)), element("ul", "", ...lines),
    rest.length > 0 && element("p", "caption", `Other answers: ${counts.join(", ")}`)), { href: address });
  link.dataset.sample = sample.id;
  return element("article", "card", link);
}

function exchange(reply) {
  const fold = (title, text) => text && element("details", "", element("summary", "", title), element("pre", "", text));
  const parts = [];
  for (let at = 0; at < reply.turns.length; at += 3) {
    const [asked, thoughts, text] = reply.turns.slice(at, at + 3).map((number) => reply.texts[number]);
    const [title, crops] = reply.steps[at / 3] ?? ["", []];
    parts.push(title && element("h4", "", title), fold("Prompt", asked),
      ...crops.map((number) => picture(number, "What the model was shown", "crop")),
      fold("Thoughts", thoughts), element("pre", "reply", text || "(no text)"));
  }
  return [...parts, reply.grades && element("p", "caption grades", reply.grades)];
}

function answerColumn(album, reply, rank) {
  const rows = album.fields.map((field, at) => {
    const confidence = reply.confidence[at] !== null && element("small", "", ` ${Math.round(100 * reply.confidence[at])}% sure`);
    const sign = { hit: "✓ ", miss: "✗ " }[markClass(reply.right[at])];
    return element("tr", "", element("th", "", field), element("td", markClass(reply.right[at]), sign, reply.said[at], confidence));
  });
  return element("section", "answer", element("h3", "", element("span", "", reply.model), outcomeTag(outcomeAt(reply, rank))),
    element("table", "", element("tbody", "", ...rows)), ...exchange(reply));
}

function sideBySide(album, sample, rank) {
  const labels = album.fields.map((field, at) => element("tr", "", element("th", "", field), element("td", "", truthAt(sample, at) || "–")));
  const close = Object.assign(element("form", "", element("button", "", "Close")), { method: "dialog" });
  const facts = element("div", "", element("h2", "", sample.id), element("p", "caption", about(sample)), element("table", "", element("tbody", "", ...labels)));
  const columns = sample.replies.filter(Boolean).map((reply) => answerColumn(album, reply, rank));
  return [close, element("div", "subject", views(sample), facts), element("div", "answers", ...columns)];
}
