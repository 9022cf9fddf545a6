// Draws each .chart from its legend, which names the series, and from the points that the socket brings.
import { formatClock, units } from "./format.js";

const LONGEST_SILENCE_MS = 25000; // an unwatched cluster is sampled every ten seconds

let points = [];
let range = { from: 0, to: 1, step: 1000 };

const colourOf = (element) => getComputedStyle(element).color;
const translucent = (colour, alpha) => colour.replace("rgb(", "rgba(").replace(")", `, ${alpha})`);

// A stretch with no samples is drawn as a gap, not as a line across it.
function withGaps(points) {
  const longest = Math.max(LONGEST_SILENCE_MS, 2 * range.step);
  return points.flatMap((point, i) =>
    i > 0 && point.timestamp - points[i - 1].timestamp > longest ? [{ timestamp: point.timestamp - 1 }, point] : [point]);
}

// A young cluster's few samples fill the chart, not a corner of it.
const shownRange = () => [Math.max(range.from, Math.min(points[0]?.timestamp ?? 0, range.to - 120 * range.step)), range.to];

class Chart {
  constructor(figure) {
    this.format = units[figure.dataset.unit];
    this.stacked = "stacked" in figure.dataset;
    this.entries = [...figure.querySelectorAll("[data-series]")];
    this.rows = [];
    const box = figure.querySelector(".plot");
    const label = () => colourOf(figure.querySelector("dt"));
    const axis = { stroke: label, font: `11px ${getComputedStyle(figure).fontFamily}`, ticks: { show: false } };
    const showsSlots = figure.querySelector('[data-series="task_slots"]');
    const powersOfTwo = Array.from({ length: 50 }, (_, power) => 2 ** power);
    this.plot = new uPlot({
      width: box.clientWidth, height: box.clientHeight, ms: 1, legend: { show: false }, padding: [8, 8, 0, 0],
      cursor: { y: false, drag: { x: false }, points: { show: false }, sync: { key: "metrics" } },
      scales: { x: { range: shownRange }, y: { range: (_, __, max) => [0, Math.max(max ?? 0, figure.dataset.unit === "time" ? 0.01 : 1)] } },
      axes: [
        { ...axis, size: 26, space: 110, grid: { show: false }, values: (_, ticks) => ticks.map(formatTick) },
        { ...axis, size: 66, space: 32, incrs: figure.dataset.unit === "bytes" ? powersOfTwo : undefined,
          grid: { width: 1, stroke: () => getComputedStyle(figure).borderColor }, values: (_, ticks) => ticks.map(this.format) },
      ],
      series: [{}, ...this.entries.map((entry) => this.series(entry))],
      bands: this.stacked ? this.entries.slice(1).map((_, i) => ({ series: [i + 2, i + 1] })) : [],
      hooks: { setCursor: [(plot) => this.showValues(plot.cursor.idx)], draw: showsSlots ? [(plot) => drawMarks(plot, label())] : [] },
    }, [[], ...this.entries.map(() => [])], box);
    new ResizeObserver(() => this.plot.setSize({ width: box.clientWidth, height: box.clientHeight })).observe(box);
  }

  series(entry) {
    const swatch = entry.querySelector(".swatch");
    const isRest = swatch.dataset.colour === "rest";
    return {
      stroke: () => colourOf(swatch), width: isRest ? 1 : 1.5, dash: isRest ? [4, 4] : undefined, points: { show: false },
      fill: isRest && !this.stacked ? undefined : () => translucent(colourOf(swatch), isRest ? 0.08 : 0.16),
    };
  }

  draw(rows) {
    this.rows = rows;
    const below = rows.map(() => 0);
    const columns = this.entries.map((entry) => rows.map((row, i) => {
      const value = row[entry.dataset.series];
      if (value === undefined) return null;
      return this.stacked ? (below[i] += value) : value;
    }));
    this.plot.setData([rows.map((row) => row.timestamp), ...columns]);
    this.showValues(this.plot.cursor.idx);
  }

  // Shows the values under the cursor, or else the latest.
  showValues(index) {
    const row = this.rows[index] ?? this.rows.at(-1);
    for (const entry of this.entries) {
      const value = row?.[entry.dataset.series];
      entry.querySelector("dd").textContent = value === undefined ? "–" : this.format(value);
    }
    document.getElementById("metrics-time").textContent = row ? `Values at ${formatClock(row.timestamp)}` : "";
  }
}

// Each change of size is a line, with the number of workers that it went to.
function drawMarks(plot, colour) {
  const { ctx, bbox } = plot;
  ctx.save();
  Object.assign(ctx, { fillStyle: colour, font: `${11 * devicePixelRatio}px sans-serif`, textAlign: "right", textBaseline: "top" });
  for (const mark of range.marks ?? []) {
    const x = Math.round(plot.valToPos(mark.timestamp, "x", true));
    if (x < bbox.left || x > bbox.left + bbox.width) continue;
    ctx.fillRect(x, bbox.top, devicePixelRatio, bbox.height);
    ctx.fillText(`${mark.workers} `, x, bbox.top);
  }
  ctx.restore();
}

function formatTick(ms) {
  const [from, to] = shownRange();
  const day = to - from > 86400000 ? { month: "short", day: "numeric" } : {};
  const second = to - from < 12 * 60000 ? "2-digit" : undefined;
  return new Date(ms).toLocaleString(undefined, { ...day, hour: "2-digit", minute: "2-digit", second, hourCycle: "h23" });
}

const charts = [...document.querySelectorAll(".chart")].map((figure) => new Chart(figure));

function draw() {
  const rows = withGaps(points);
  for (const chart of charts) chart.draw(rows);
}

// A message replaces every point from its own "since" on: the last bucket of a coarse step is still filling.
document.addEventListener("live:metrics", ({ detail }) => {
  range = detail;
  points = points.filter((point) => point.timestamp >= range.from && point.timestamp < detail.since).concat(detail.points ?? []);
  document.getElementById("metrics-loading").hidden = true;
  document.getElementById("metrics-empty").hidden = points.length > 0;
  draw();
});
document.addEventListener("theme", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
