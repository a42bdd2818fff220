/* The hover. A chart is an image, and its tips are lines of "x, y, text..." parted by tabs; other
 * elements have one tip in data-tip. Tips hold the users' words, so they are only ever set as text. */
"use strict";

const REACH = 48; // pixels from the pointer to a mark
const tipsOf = new WeakMap();
const box = document.body.appendChild(document.createElement("div"));
const ring = document.body.appendChild(document.createElement("div"));
let lastEvent = null;
box.id = "tip";
ring.id = "ring";
box.hidden = ring.hidden = true;

function parse(text) {
  return text.split("\n").filter(Boolean).map((line) => {
    const [x, y, ...lines] = line.split("\t");
    return { x: Number(x), y: Number(y), lines };
  });
}

/* A script of tips calls this. Pages from file:// may load scripts, but may not fetch. */
window.kzooTips = (file, text) => {
  for (const image of document.images) {
    if (image.dataset.tipsIn === file) tipsOf.set(image, parse(text));
  }
  if (lastEvent) follow(lastEvent);
};

function nearest(image, event) {
  if (!tipsOf.has(image)) {
    tipsOf.set(image, parse(image.dataset.tips || ""));
    if (image.dataset.tipsIn) {
      document.head.appendChild(document.createElement("script")).src = image.dataset.tipsIn;
    }
  }
  const frame = image.getBoundingClientRect();
  const zoom = frame.width / image.getAttribute("width");
  let best = null;
  for (const tip of tipsOf.get(image)) {
    const x = frame.left + zoom * tip.x, y = frame.top + zoom * tip.y;
    const distance = Math.hypot(x - event.clientX, y - event.clientY);
    if (distance < (best ? best.distance : REACH)) best = { x, y, lines: tip.lines, distance };
  }
  return best;
}

function show(tip, withRing) {
  box.hidden = !tip;
  ring.hidden = !tip || !withRing;
  if (!tip) return;
  box.replaceChildren(...tip.lines.map((line) =>
    Object.assign(document.createElement("div"), { textContent: line })));
  const room = document.documentElement.clientWidth - box.offsetWidth - 4;
  const above = tip.y - box.offsetHeight - 14;
  box.style.left = `${Math.max(4, Math.min(tip.x - box.offsetWidth / 2, room))}px`;
  box.style.top = `${above < 4 ? tip.y + 20 : above}px`;
  ring.style.left = `${tip.x}px`;
  ring.style.top = `${tip.y}px`;
}

function follow(event) {
  lastEvent = event;
  if (event.target instanceof HTMLImageElement) return show(nearest(event.target, event), true);
  const holder = event.target.closest("[data-tip]");
  show(holder && { x: event.clientX, y: event.clientY, lines: holder.dataset.tip.split("\t") });
}

function unfoldTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

document.addEventListener("pointermove", follow);
document.addEventListener("pointerdown", follow);
document.addEventListener("scroll", () => show(null), true);
document.documentElement.addEventListener("mouseleave", () => show(null));
window.addEventListener("hashchange", unfoldTarget);
unfoldTarget();
