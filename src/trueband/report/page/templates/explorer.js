// Connects the explorer's pickers and zoom to its plot.

const FEWEST_STEPS = 8;
// A series opens on its last steps, as the whole of a long one leaves no band to be seen.
const OPENING_PIXELS_A_STEP = 5;

function offer(select, options) {
  const before = select.value;
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  if (options.some(([value]) => value === before)) select.value = before;
}

function key(series, runs, view) {
  const block = Math.max(...runs.map((run) => run.block ?? 1));
  return [
    `Crosses are misses. Pale bands are unbounded. The coverage lines are solid, dashed and dotted in the order
      of the pickers.`,
    series.clock && `Times are in ${series.clock}.`,
    series.steps > series.time.length && `To keep this file small, it holds the last ${series.time.length} steps.`,
    block > 1 && `To keep this file small, a band is stored at its widest over up to ${block} steps.`,
    view[1] - view[0] >= MOST_GROUPS && `Steps that share a pixel are drawn with their widest band, and crowded
      misses may share a cross. Zoom in to see each.`,
  ].filter(Boolean).join(" ");
}

async function explore(section) {
  const { methods, opening, cases } = sectionData(section);
  const plot = section.querySelector(".plot");
  const [seriesPicker, forecasterPicker, ...methodPickers] = section.querySelectorAll("select");
  let series, runs, view;
  let drawing = Promise.resolve();

  // One change at a time, so that a slow one cannot overwrite a later one.
  function queue(change) {
    drawing = drawing.then(async () => {
      await change();
      await Plotly.react(plot, bandsFigure(series, runs, view));
      section.querySelector("h3").textContent =
        `${series.series}, ${series.forecaster} forecasts: ${view[1] - view[0] + 1} of ${series.steps} steps`;
      section.querySelector(".key").textContent = key(series, runs, view);
    }).catch(console.error);
    return drawing;
  }

  async function load() {
    const same = cases.filter((packed) => packed.series === seriesPicker.value);
    offer(forecasterPicker, same.map((packed) => [packed.forecaster, packed.forecaster]));
    const before = series;
    series = await readCase(same[forecasterPicker.selectedIndex]);
    if (before?.series !== series.series || before.time.length !== series.time.length) {
      zoom(Infinity, plot.clientWidth / OPENING_PIXELS_A_STEP);
    }
    const chosen = methodPickers.flatMap(({ value }, place) => (value ? [{ value, place }] : []));
    runs = await Promise.all(chosen.map(async ({ value, place }) =>
      ({ ...(await readRun(series, series.runs[value])), name: methods[value], place })));
  }

  function zoom(middle, steps) {
    const most = series.time.length - 1;
    const span = Math.min(Math.max(Math.round(steps), FEWEST_STEPS), most);
    const first = clamp(Math.round(middle - span / 2), 0, most - span);
    view = [first, first + span];
  }

  function dragged(change) {
    const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    if (ends.includes(undefined)) return;
    const [first, last] = ends.map((end) => series.time.findLastIndex((time) => time <= end));
    queue(() => zoom((first + last) / 2, last - first));
  }

  offer(seriesPicker, [...new Set(cases.map((packed) => packed.series))].map((name) => [name, name]));
  methodPickers.forEach((picker, place) => {
    offer(picker, [...(place ? [["", "none"]] : []), ...methods.map((name, at) => [String(at), name])]);
    picker.value = opening[place] ?? "";
  });
  section.querySelector(".pickers").addEventListener("change", () => queue(load));
  for (const button of section.querySelectorAll(".zoom button")) {
    const { scale = 1, shift = 0 } = button.dataset;
    button.addEventListener("click", () => queue(() => {
      const span = view[1] - view[0];
      zoom(view[0] + span * (0.5 + Number(shift)), span * scale);
    }));
  }
  await queue(load);
  plot.on("plotly_relayout", dragged);
  plot.on("plotly_doubleclick", () => queue(() => zoom(0, Infinity)));
  section.dataset.ready = "";
}

document.querySelectorAll("section.explorer").forEach(explore);
