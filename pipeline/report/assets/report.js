const PAGE = 50;
const titles = data.titles.map(([name, status, reason, at, cells, details]) => ({
  name, status, reason, at, cells, details,
  kind: status !== "done" ? status : reason ? "look" : "sound",
}));
const ofKind = (kind) => titles.filter((title) => title.kind === kind);

function size(bytes) {
  const power = Math.min(5, Math.floor(Math.log10(bytes || 1) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

function shares(seconds) {
  const most = Math.max(...seconds, 1e-9);
  return make("div", { className: "shares" }, seconds.map((own, at) => [
    make("span", {}, data.stages[at]),
    make("i", { style: `width:${(100 * own) / most}%` }),
    make("span", { className: "faint" }, own < 60 ? `${own.toFixed(1)} s` : clock(own)),
  ]));
}

function timeline(title) {
  const starts = title.starts_s, ends = [...starts.slice(1), starts[0] + title.duration_s];
  const series = [
    ["Concern", title.concern, 2, ""],
    ["Consistency", title.consistency_db, 60, " dB"],
    ["Sharpening", title.sharpening, 2, "×"],
    ["Blur", title.blur_px, 3, " px"],
    ["Noise", title.noise, 8, " levels"],
  ];
  const rows = series.map(([name, values, usual, unit]) => {
    const top = Math.max(usual, ...values), [low, high] = [Math.min(...values), Math.max(...values)];
    const bars = values.map((value, at) => make("i", {
      className: title.concern[at] >= 1 ? "look" : "",
      style: `height:${(100 * value) / top}%;flex:${Math.max(0.01, ends[at] - starts[at]) * 100}`,
      title: `${clock(starts[at], 1)} to ${clock(ends[at], 1)}: ${value}${unit}`,
    }));
    const span = make("div", { className: "faint" }, `${low}${high > low ? `–${high}` : ""}${unit}`);
    return [make("div", {}, name, span), make("div", { className: "bars" }, bars)];
  });
  const times = [starts[0], ends.at(-1)].map((time) => make("span", {}, clock(time)));
  return make("div", { className: "timeline" }, rows, make("span"), make("div", { className: "ends" }, times));
}

function curve(losses) {
  if (losses.length < 2) return faint("It was not self-trained.");
  const canvas = make("canvas", { className: "curve", width: 600, height: 192 });
  const pen = canvas.getContext("2d"), low = Math.min(...losses), high = Math.max(...losses);
  Object.assign(pen, { lineWidth: 3, strokeStyle: getComputedStyle(main).getPropertyValue("--accent") });
  losses.forEach((loss, at) =>
    pen.lineTo((600 * at) / (losses.length - 1), 182 - (172 * (loss - low)) / (high - low || 1)));
  pen.stroke();
  return [canvas, faint(`Loss by step, between ${low} and ${high}`)];
}

function describe(listed) {
  const title = JSON.parse(listed.details), cells = Object.entries(listed.cells);
  if (!title.id) return make("div", {}, facts([["Status", listed.status], ...cells]));
  const part = (heading, ...content) => make("section", {}, make("h3", {}, heading), content);
  const link = title.output.split("/").map(encodeURIComponent).join("/");
  const still = data.stills[title.id] ?? `${data.stills_folder}${title.id}.jpg`;
  return make("div", {},
    title.reasons.slice(1).map((reason, at) =>
      make("p", { className: "look" }, `At ${clock(title.reasons_at_s[at + 1], 1)}, ${reason}`)),
    make("div", { className: "grid" },
      part(`At ${clock(title.still_at_s, 1)}`, slider(still, "Lanczos on the left, upreel on the right")),
      part("Segments", timeline(title))),
    make("div", { className: "grid" },
      part("Blur kernel", kernelPicture(title.kernel), faint("Of the pictured segment")),
      part("Training", curve(title.losses)),
      part("Time", shares(title.stages_s))),
    part("Record", facts([
      ["Output", make("a", { href: link }, title.output)],
      ["Picture", `${title.source_width}×${title.source_height} → ${title.output_width}×${title.output_height}, ${title.fields}`],
      ["Length", `${clock(title.duration_s)}, ${number(title.frames)} frames`],
      ["File", `${title.codec}, ${size(title.output_bytes)}`],
      ["Not carried", title.not_carried?.join(", ")],
      ["Engine", title.engine],
      ["Source SHA-256", title.source_sha256],
      ["Output SHA-256", title.output_sha256],
      ...cells,
    ])));
}

function entry(title) {
  const when = title.at === null ? "" : `At ${clock(title.at, 1)}, `;
  const why = make("span", { className: title.kind }, title.reason ? when + title.reason : "done");
  const row = make("details", { className: "title" }, make("summary", {}, make("b", {}, title.name), why));
  row.addEventListener("toggle", () => row.append(describe(title)), { once: true });
  return row;
}

// A page at a time, so that ten thousand titles cost no more to show than fifty.
function listing(chosen, first = PAGE) {
  const rows = make("div"), more = make("button");
  const show = (count) => {
    rows.append(...chosen.slice(rows.children.length, rows.children.length + count).map(entry));
    const rest = chosen.length - rows.children.length;
    Object.assign(more, { hidden: !rest, textContent: `Show more of the other ${number(rest)}` });
  };
  more.onclick = () => show(PAGE);
  show(first);
  return make("div", {}, rows, more);
}

function section(id, heading, chosen, first) {
  return chosen.length ? make("section", { id }, make("h2", {}, heading), listing(chosen, first)) : "";
}

function rest() {
  const found = make("div", {}, listing(ofKind("sound")));
  const search = make("input", { type: "search", placeholder: "Find any title by its name, its cause or its catalog's cells" });
  search.ariaLabel = "Find a title";
  search.oninput = () => {
    const words = search.value.trim().toLowerCase();
    const matches = (title) =>
      (title.text ??= [title.name, title.reason, ...Object.values(title.cells)].join(" ").toLowerCase()).includes(words);
    const chosen = words ? titles.filter(matches) : ofKind("sound");
    found.replaceChildren(chosen.length || !words ? listing(chosen) : faint("No title matches."));
  };
  return make("section", { id: "sound" }, make("h2", {}, "The other titles"), search, found);
}

const [failed, look, waiting] = ["failed", "look", "waiting"].map(ofKind);
const figure = (value, name, className = "") => make("div", { className }, make("b", {}, value), name);
main.replaceChildren(
  make("h1", {}, "upreel report"),
  faint(`${data.dest} · ${data.made}`),
  make("div", { className: "figures" },
    figure(number(titles.length - failed.length - waiting.length), "done"),
    figure(number(failed.length), "failed", failed.length ? "failed" : ""),
    figure(number(look.length), "need a look", look.length ? "look" : ""),
    waiting.length ? figure(number(waiting.length), "waiting", "waiting") : "",
    figure(clock(data.totals.duration_s), "of footage"),
    figure(size(data.totals.output_bytes), "written")),
  section("failed", "Failed", failed, 10),
  section("look", "Need a look", look, 20),
  section("waiting", "Waiting", waiting, 10),
  data.stages_s.length ? make("section", { id: "time" }, make("h2", {}, "Where the time went"),
    shares(data.stages_s), faint("Summed over workers. Decoding, upscaling and encoding overlap.")) : "",
  rest(),
);
main.querySelector("#look details, #sound details")?.setAttribute("open", "");
