"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");

// Strings become text nodes, so no name is ever read as markup.
function make(kind, properties, ...children) {
  const element = Object.assign(document.createElement(kind), properties);
  element.append(...children.flat(2).filter((child) => child || child === 0));
  return element;
}

const faint = (text) => make("p", { className: "faint" }, text);
const number = (value) => value.toLocaleString("en");

function clock(seconds, digits = 0) {
  const rounded = Number(Math.max(0, seconds).toFixed(digits));
  const minutes = String(Math.floor(rounded / 60) % 60).padStart(2, "0");
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? 3 + digits : 2, "0");
  return `${Math.floor(rounded / 3600)}:${minutes}:${rest}`;
}

// The picture holds the before on its left half and the after on its right.
function slider(source, caption) {
  const [before, after] = ["before", "after"].map((className) =>
    make("img", { className, src: source, alt: className }));
  const stage = make("div", { className: "slider" }, after, before);
  const range = make("input", { type: "range", min: 0, max: 100, step: 0.1, value: 50 });
  range.ariaLabel = "Where before gives way to after";
  range.oninput = () => stage.style.setProperty("--at", `${range.value}%`);
  stage.onpointerdown = stage.onpointermove = (event) => {
    if (event.type === "pointermove" && event.pointerType === "touch") return;
    const box = stage.getBoundingClientRect();
    range.value = (100 * (event.clientX - box.left)) / box.width;
    range.oninput();
  };
  const viewport = make("div", { className: "viewport" }, stage);
  const figure = make("figure", {}, viewport, range, make("figcaption", {}, caption));
  after.onload = () => {
    stage.style.cssText = `width:${after.naturalWidth / 2}px;height:${after.naturalHeight}px`;
    range.style.maxWidth = stage.style.width;
    viewport.scrollLeft = (viewport.scrollWidth - viewport.clientWidth) / 2;
    viewport.scrollTop = (viewport.scrollHeight - viewport.clientHeight) / 2;
  };
  after.onerror = () => figure.replaceChildren(faint(`Its picture is in ${source}, beside this page.`));
  return figure;
}

function kernelPicture(taps) {
  const side = Math.sqrt(taps.length);
  const canvas = make("canvas", { className: "kernel", width: side, height: side });
  const pen = canvas.getContext("2d");
  taps.forEach((tap, at) => {
    const level = 255 * Math.abs(tap / 99) ** 0.7;
    pen.fillStyle = tap < 0 ? `rgb(0 ${level} ${2 * level})` : `rgb(${level} ${level} ${level})`;
    pen.fillRect(at % side, Math.floor(at / side), 1, 1);
  });
  return canvas;
}

function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return make("dl", {}, known.map(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]));
}
