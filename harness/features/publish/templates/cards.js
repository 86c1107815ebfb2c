const MOST_ON_A_CARD = 4;
const PICTURES = JSON.parse(byId("pictures").textContent);
const OUTCOMES = new Map(JSON.parse(byId("outcomes").textContent));

const outcomeTag = (outcome) =>
  Object.assign(element("span", `tag ${outcome}`, outcome), { title: OUTCOMES.get(outcome) });
const markClass = (right) => (right === null ? "" : right ? "hit" : "miss");
const truthAt = (sample, at) => sample.truth[at].join("; ");

function picture(sample) {
  if (sample.picture < 0) return null;
  return Object.assign(new Image(), { src: PICTURES[sample.picture], alt: sample.id });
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
    return element("li", "", element("span", "model", reply.model), outcomeTag(reply.outcome),
      element("span", `said ${markClass(reply.right[at])}`, reply.said[at], label && element("small", "", ` for ${label}`)));
  });
  const more = replies.length - lines.length;
  return element("article", "card", Object.assign(element("a", "",
    picture(sample), element("h3", "", sample.id), element("p", "caption", about(sample)), element("ul", "", ...lines),
    more > 0 && element("p", "caption", `and ${more} more`)), { href: address }));
}

function exchange(reply) {
  const fold = (title, text) => text && element("details", "", element("summary", "", title), element("pre", "", text));
  const crop = (at) => Object.assign(new Image(), { src: PICTURES[at], alt: "What the model was shown", className: "crop" });
  const parts = [];
  for (let at = 0; at < reply.turns.length; at += 3) {
    const [asked, thoughts, text] = reply.turns.slice(at, at + 3);
    parts.push(reply.turns.length > 3 && element("h4", "", `Turn ${at / 3 + 1}`),
      fold("Prompt", asked), ...(reply.crops[at / 3] ?? []).map(crop), fold("Thoughts", thoughts), element("pre", "reply", text || "(no text)"));
  }
  return [...parts, reply.grades && element("p", "caption grades", reply.grades)];
}

function answerColumn(album, sample, reply) {
  const rows = album.fields.map((field, at) => {
    const confidence = reply.confidence[at] !== null && element("small", "", ` ${Math.round(100 * reply.confidence[at])}% sure`);
    const sign = { hit: "✓ ", miss: "✗ " }[markClass(reply.right[at])];
    return element("tr", "", element("th", "", field), element("td", markClass(reply.right[at]), sign, reply.said[at], confidence));
  });
  return element("section", "answer", element("h3", "", element("span", "", reply.model), outcomeTag(reply.outcome)),
    element("table", "", element("tbody", "", ...rows)), ...exchange(reply));
}

function sideBySide(album, sample) {
  const labels = album.fields.map((field, at) => element("tr", "", element("th", "", field), element("td", "", truthAt(sample, at) || "–")));
  const close = Object.assign(element("form", "", element("button", "", "Close")), { method: "dialog" });
  const facts = element("div", "", element("h2", "", sample.id), element("p", "caption", about(sample)), element("table", "", element("tbody", "", ...labels)));
  const columns = sample.replies.filter(Boolean).map((reply) => answerColumn(album, sample, reply));
  return [close, element("div", "subject", picture(sample), facts), element("div", "answers", ...columns)];
}
