function moment(own) {
  const captioned = ([name, source]) =>
    make("figure", {}, make("img", { src: source, alt: name }), make("figcaption", {}, name));
  const finding = make("div", {}, make("h3", {}, "What upreel found"), own.findings.map((text) => make("p", {}, text)));
  return make("section", { className: "moment" },
    make("h2", {}, `${own.why}, at ${clock(own.time_s, 1)}`),
    slider(own.pair, `Lanczos on the left, ${data.chosen} on the right, pixel for pixel${own.is_whole ? "" : ", of a part of the frame"}`),
    make("h3", {}, "The presets side by side, without their self-training"),
    make("div", { className: "grid" }, own.details.map(captioned)),
    make("div", { className: "grid" },
      finding,
      make("div", {}, make("h3", {}, "The blur of one point"), kernelPicture(own.kernel)),
      make("div", {}, make("h3", {}, "The whole frame"), make("img", { src: own.frame, alt: "The source's frame" }))));
}

main.replaceChildren(
  make("h1", {}, data.name),
  faint(data.about),
  ...data.moments.map(moment),
  make("h2", {}, "Stills hide faults of motion"),
  make("p", {}, "To watch a few seconds:"),
  make("code", {}, data.command),
);
