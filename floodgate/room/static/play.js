// Makes a decision's plots follow its boxes. The server reads every number, and works out all that follows.
"use strict";

const GRADING_DELAY = 150; // milliseconds of quiet, after which the solver is asked

const form = document.getElementById("view");
const boxes = [...form.querySelectorAll(".amount")];
const sliderOf = (box) => box.parentElement.querySelector(".slider");
const query = (inputs) => new URLSearchParams(inputs.filter(({ value }) => value).map(({ name, value }) => [name, value])).toString();
const episode = query([...form.querySelectorAll("[type=hidden]")]);

let settled = query(boxes); // what the boxes held at the last graded preview
let timer;

// Runs `work` once at a time. Calls that come meanwhile are answered by one more run.
function latest(work) {
  let running = false, wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await work().catch(() => {
        document.getElementById("verdict").textContent = "The preview is out of date, as the server did not give a new one.";
        form.ariaBusy = "false";
      });
    }
    running = false;
  };
}

async function ask(...queries) {
  const reply = await fetch("preview", { method: "POST", body: new URLSearchParams([episode, ...queries].join("&")) });
  if (!reply.ok) throw new Error(reply.statusText);
  return reply.json();
}

function markRange(box) {
  const slider = sliderOf(box);
  for (const end of slider ? ["low", "high"] : []) {
    slider.style.setProperty(`--${end}`, `${(100 * (box.dataset[end] - slider.min)) / (slider.max - slider.min)}%`);
  }
}

function show(reply, typed) {
  for (const [id, data] of Object.entries(reply.charts)) charts.get(id)?.update(data);
  const isCurrent = typed === query(boxes);
  for (const box of boxes) {
    const { value, low, high } = reply.fields[box.name], slider = sliderOf(box);
    Object.assign(box.dataset, { low, high });
    box.placeholder = value.toLocaleString("en-US", { maximumSignificantDigits: 10 });
    markRange(box);
    if (slider && (isCurrent || !box.value)) slider.value = value; // a late reply must not pull a slider back
  }
}

// Puts what is typed into the page's address, so that Back and reload keep it.
function remember() {
  const address = `play?${episode}&${query(boxes)}`;
  if (address.length <= form.dataset.longestAddress) history.replaceState(null, "", address);
}

const sketch = latest(async () => {
  const typed = query(boxes), reply = await ask(typed, `settled=${encodeURIComponent(settled)}`);
  if (form.ariaBusy === "true") show(reply, typed); // or else the graded preview came first
});

const grade = latest(async () => {
  const typed = query(boxes), reply = await ask(typed);
  if (typed !== query(boxes)) return;
  settled = typed;
  show(reply, typed);
  for (const box of boxes) {
    const { fault } = reply.fields[box.name];
    document.getElementById(`${box.name}-fault`).textContent = fault;
    box.ariaInvalid = String(Boolean(fault));
  }
  for (const [id, html] of Object.entries(reply.parts)) document.getElementById(id).innerHTML = html; // the server escaped it
  form.ariaBusy = "false";
  remember();
});

form.addEventListener("input", ({ target }) => {
  if (target.type === "range") {
    const box = target.parentElement.querySelector(".amount");
    target.value = box.value = Math.min(Math.max(target.value, box.dataset.low), box.dataset.high);
  }
  form.ariaBusy = "true";
  sketch();
  clearTimeout(timer);
  timer = setTimeout(grade, GRADING_DELAY);
});

form.addEventListener("submit", remember);

// Enter moves on to Commit, so that Enter twice makes a decision.
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) {
    event.preventDefault();
    document.getElementById("commit").focus();
  }
});

boxes.forEach(markRange);
// On a phone, the focus would open the keypad over the forecast.
if (matchMedia("(pointer: fine)").matches && !form.querySelector("[autofocus]")) boxes[0]?.focus({ preventScroll: true });
