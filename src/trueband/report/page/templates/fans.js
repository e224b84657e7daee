// The fan chart of whichever series is picked. auditing/fans.py packs the data.

const LISTED = 200; // series in the picker at one time
const IN_VIEW = 200; // times; a slider reaches the earlier ones

function fanTraces(forecast, x, column) {
  const line = (name, place, style) => ({ name, x, y: column(place), mode: "lines", ...style });
  const edge = { width: 1, color: `${SERIES[0]}55` };
  const bands = forecast.bands.flatMap(({ level, lower, upper }) => {
    const style = { line: edge, legendgroup: String(level) };
    const fill = column(lower).some(Number.isFinite) ? "tonexty" : "none";
    return [
      line(`${level}% lower`, lower, { ...style, showlegend: false }),
      line(`${level}%`, upper, { ...style, fill, fillcolor: `${SERIES[0]}28` }),
    ];
  });
  const dots = x.length > IN_VIEW ? "lines" : "lines+markers";
  return [
    ...bands,
    line("forecast", forecast.point, { mode: dots, line: { color: SERIES[0], width: 1.5 }, marker: { size: 3 } }),
    line("outcome", 0, { mode: dots, line: { color: colour("ink"), width: 1 }, marker: { size: 4 } }),
    line(`outside ${forecast.bands[0].level}%`, forecast.missed, {
      mode: "markers",
      marker: { color: colour("miss"), size: 7 },
      hoverinfo: "skip",
    }),
  ];
}

async function showFans(section) {
  const data = sectionData(section);
  const [codes, counts, lows, units, times] = await unpackAll(data, ["codes", "counts", "lows", "units", "times"]);
  const [search, title, plot] = ["input", "h3", ".plot"].map((each) => section.querySelector(each));
  const [seriesPicker, forecastPicker] = section.querySelectorAll("select");
  const worstFirst = [...new Set([...data.worst, ...data.names.keys()])];

  async function draw() {
    if (!seriesPicker.value) return;
    const series = Number(seriesPicker.value);
    const start = counts.slice(0, series).reduce((sum, count) => sum + count, 0);
    const own = (array, offset) => array.slice(offset + start, offset + start + counts[series]);
    const value = (code) => (code === data.missing ? null : lows[series] + code * units[series]);
    const x = own(times, 0).map((time) => (data.dated ? new Date(time).toISOString().slice(0, -1) : time));
    const column = (place) => own(codes, place * times.length).map(value);
    const traces = fanTraces(data.forecasts[forecastPicker.value], x, column);
    // Coarse values are good enough to draw, but not to read as numbers.
    const hover = { hovermode: data.fine && "x unified", yaxis: { hoverformat: ".4~r" } };
    const xaxis = x.length > IN_VIEW ? { range: [x.at(-IN_VIEW), x.at(-1)], rangeslider: { thickness: 0.1 } } : {};
    const layout = { template: TEMPLATE, showlegend: true, xaxis, ...hover };
    title.textContent = `${data.names[series]}: ${forecastPicker.selectedOptions[0].text}`;
    await Plotly.react(plot, traces, layout, PLOT_CONFIG);
  }

  function list() {
    const wanted = search.value.trim().toLowerCase();
    const isExact = (series) => data.names[series].toLowerCase() === wanted;
    const found = worstFirst.filter((series) => data.names[series].toLowerCase().includes(wanted));
    found.sort((a, b) => isExact(b) - isExact(a));
    seriesPicker.replaceChildren(...found.slice(0, LISTED).map((series) => new Option(data.names[series], series)));
    if (found.length) return draw();
    title.textContent = "No series has that name.";
    Plotly.purge(plot);
  }

  forecastPicker.append(...data.forecasts.map(({ name }, place) => new Option(name, place)));
  search.addEventListener("input", list);
  for (const picker of [seriesPicker, forecastPicker]) picker.addEventListener("change", draw);
  await list();
  section.dataset.ready = "";
}

showFans(document.querySelector("section.fan"));
