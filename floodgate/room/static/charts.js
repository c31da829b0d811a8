// Draws each chart of the page with uPlot. All that a chart shows comes from room/charts.py.
"use strict";

const GREY = "#525d66";
const font = (size) => `${size}px system-ui, sans-serif`;
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 5 }).format;
const figure = (value) =>
  value.toLocaleString("en-US", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

const reading = Object.assign(document.createElement("div"), { id: "reading", hidden: true });
document.querySelector("main").append(reading);
document.addEventListener("scroll", () => (reading.hidden = true), true);

class Chart {
  constructor(element) {
    this.data = JSON.parse(element.dataset.chart);
    this.received = JSON.stringify(this.data);
    const size = () => ({ width: element.clientWidth, height: element.clientHeight });
    const axis = { stroke: GREY, font: font(11), gap: 2, grid: { show: false }, ticks: { size: 3, stroke: GREY, width: 1 } };
    const options = {
      ...size(),
      ...this.styles(),
      padding: [9, 18, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      scales: {
        x: { time: false, range: () => [this.data.first, this.data.first + this.data.times.length - 1] },
        y: { range: () => this.data.range },
      },
      axes: [
        {
          ...axis,
          size: this.data.ticks.some(([, label]) => label.includes("\n")) ? 34 : 20,
          lineGap: 1.1,
          splits: () => this.data.ticks.map(([step]) => step),
          values: (plot) => this.data.ticks.map(([, label], i, all) => (i % 2 && plot.width < 60 + 42 * all.length ? null : label)),
        },
        { ...axis, size: 40, space: 24, values: (_, ticks) => ticks.map(short) },
      ],
      hooks: { drawClear: [(plot) => this.drawTints(plot)], draw: [(plot) => this.drawMarks(plot)], setCursor: [(plot) => this.read(plot)] },
    };
    this.plot = new uPlot(options, this.columns(), element);
    this.plot.over.addEventListener("mouseleave", () => (reading.hidden = true));
    new ResizeObserver(() => this.plot.setSize(size())).observe(element);
  }

  // The y axis only grows, as a plot whose scale keeps changing under a slider is hard to follow.
  update(data) {
    const received = JSON.stringify(data);
    if (received === this.received) return; // a dam changes only the plots below it
    this.received = received;
    data.range = [Math.min(data.range[0], this.data.range[0]), Math.max(data.range[1], this.data.range[1])];
    this.data = data;
    this.plot.setData(this.columns());
  }

  get lines() {
    return this.data.series.filter((series) => !series.symbol);
  }

  // To uPlot, an area is a band between two lines.
  styles() {
    const series = [{}], bands = [];
    const plain = { points: { show: false }, ...(this.data.held && { paths: uPlot.paths.stepped({ align: 1 }) }) };
    for (const { colour, width, dashes, floor } of this.lines) {
      const dash = dashes.map((length) => 1.3 * length * width * devicePixelRatio);
      series.push({ ...plain, stroke: colour, width: floor ? 0.1 : 1.3 * width, dash });
      if (floor) {
        series.push({ ...plain, stroke: colour, width: 0.1 });
        bands.push({ series: [series.length - 2, series.length - 1], fill: `${colour}cc` });
      }
    }
    return { series, bands };
  }

  // A value that is held needs a second point, at the end of its step.
  columns() {
    const { times, first, offset, held } = this.data;
    const columns = this.lines.flatMap(({ values, floor }) => (floor ? [values, floor] : [values]));
    const lengthened = (values) => values.map((value, i) => value ?? values[i - 1] ?? null);
    return [times.map((_, i) => first + i + offset), ...(held ? columns.map(lengthened) : columns)];
  }

  // Calls `draw` with the canvas, clipped to the plot below `top`, and with functions from the data to its pixels.
  onCanvas(plot, top, draw) {
    const { ctx, bbox } = plot;
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, top, bbox.width, bbox.top + bbox.height - top);
    ctx.clip();
    draw(ctx, bbox, (step) => plot.valToPos(step, "x", true), (amount) => plot.valToPos(amount, "y", true));
    ctx.restore();
  }

  drawTints(plot) {
    this.onCanvas(plot, plot.bbox.top, (ctx, box, x, y) => {
      for (const [low, high, colour] of this.data.zones) {
        const top = high === null ? Math.min(0, y(low)) : y(high);
        ctx.fillStyle = colour;
        ctx.fillRect(box.left, top, box.width, y(low) - top);
      }
      ctx.globalAlpha = 0.6;
      for (const [first, end, colour] of this.data.spans) {
        ctx.fillStyle = colour;
        ctx.fillRect(x(first), box.top, x(end) - x(first), box.height);
      }
    });
  }

  drawMarks(plot) {
    this.onCanvas(plot, 0, (ctx, box, x, y) => {
      const pixel = devicePixelRatio, right = box.left + box.width, bottom = box.top + box.height, named = [];
      const line = ({ colour, width, dashes }, x0, y0, x1, y1) => {
        Object.assign(ctx, { strokeStyle: colour, lineWidth: 1.3 * width * pixel });
        ctx.setLineDash(dashes.map((length) => length * pixel));
        if (width) ctx.stroke(new Path2D(`M${x0} ${y0}L${x1} ${y1}`));
      };
      Object.assign(ctx, { font: font(10 * pixel), fillStyle: GREY, textAlign: "right", textBaseline: "middle" });
      for (const moment of this.data.moments) line(moment, x(moment.at), box.top, x(moment.at), bottom);
      for (const level of this.data.levels) {
        const at = y(level.at);
        if (at < box.top || at > bottom) continue;
        line(level, box.left, at, right, at);
        if (level.label && named.every((other) => Math.abs(other - at) > 11 * pixel)) {
          named.push(at);
          ctx.fillText(level.label, right - 2 * pixel, at - 5 * pixel);
        }
      }
      ctx.textAlign = "center";
      for (const { symbol, colour, values } of this.data.series.filter((series) => series.symbol)) {
        const [sign, height] = symbol === "^" ? ["▲", box.top + 4 * pixel] : ["▼", bottom - 4 * pixel];
        ctx.fillStyle = colour;
        values.forEach((value, i) => value && ctx.fillText(sign, x(this.data.first + i), height));
      }
    });
  }

  // The values under the pointer. Names may be anybody's, so they go in as text.
  read({ cursor: { left }, over }) {
    const { first, times, held, offset, unit, heightUnit, series } = this.data;
    if (!(left >= 0)) return;
    const i = Math.min(times.length - 1, (held || offset ? Math.floor : Math.round)(this.plot.posToVal(left, "x") - first));
    const lines = series
      .filter(({ label, values, symbol }) => label && values[i] !== null && (values[i] || !symbol))
      .map(({ label, values, floor, heights }) => {
        const from = floor?.[i] ? `${figure(floor[i])} to ` : "";
        const height = heights?.[i] == null ? "" : ` (${heights[i]} ${heightUnit})`;
        return `${label}: ${from}${figure(values[i])} ${unit}${height}`;
      });
    Object.assign(reading, { hidden: false, textContent: [times[i], ...lines.reverse()].join("\n") });
    const plot = over.getBoundingClientRect(), { offsetWidth: width, offsetHeight: height } = reading;
    reading.style.left = `${Math.max(0, Math.min(plot.left + left - width / 2, document.body.clientWidth - width))}px`;
    reading.style.top = `${plot.top > height ? plot.top - height : plot.bottom}px`;
  }
}

const charts = new Map([...document.querySelectorAll("[data-chart]")].map((element) => [element.id, new Chart(element)]));
