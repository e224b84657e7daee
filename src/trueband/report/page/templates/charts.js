// The look that all plots share, and the drawing of each chart section.

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const sectionData = (section) => JSON.parse(section.querySelector("script").textContent);

const SERIES = colour("series").split(" ");
const PLOT_CONFIG = { responsive: true, displayModeBar: false, doubleClick: false, showTips: false };
const AXIS = { gridcolor: colour("rule"), zeroline: false, title: { standoff: 8 } };
const TEMPLATE = {
  layout: {
    font: { family: "system-ui, sans-serif", size: 12, color: colour("ink") },
    colorway: SERIES,
    margin: { l: 52, r: 16, t: 8, b: 50 }, // roomy, since Plotly draws a plot twice to widen one
    height: 400,
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", font: { color: colour("ink") } },
    dragmode: false, // so that a finger on a plot still scrolls the page
    xaxis: { ...AXIS, automargin: "bottom", showline: true, linecolor: colour("muted"), ticks: "outside" },
    yaxis: { ...AXIS, automargin: "left", ticklabelstandoff: 4 },
  },
};

for (const section of document.querySelectorAll("section.chart")) {
  const { data, layout } = sectionData(section);
  Plotly.newPlot(section.querySelector(".plot"), data, { template: TEMPLATE, ...layout }, PLOT_CONFIG);
}

// Plotly does not follow the change of width that printing makes.
const PRINT_WIDTH = 680; // pixels: fits A4 and Letter
for (const [event, width] of [["beforeprint", PRINT_WIDTH], ["afterprint", null]]) {
  addEventListener(event, () => {
    for (const plot of document.querySelectorAll(".js-plotly-plot")) Plotly.relayout(plot, { width });
  });
}
