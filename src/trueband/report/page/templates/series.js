// Unpacks the explorer's cases and runs into arrays with one value for each slot of steps.

const TYPES = { float32: Float32Array, float64: Float64Array, uint32: Uint32Array };

// Reverses `encode_array` in explorer.py.
async function unpack(text) {
  const [type, base64] = text.split(":");
  const deflated = new Blob([Uint8Array.from(atob(base64), (char) => char.charCodeAt(0))]);
  const inflated = new Response(deflated.stream().pipeThrough(new DecompressionStream("deflate")));
  const planes = new Uint8Array(await inflated.arrayBuffer());
  const size = TYPES[type].BYTES_PER_ELEMENT;
  const length = planes.length / size;
  const bytes = planes.map((_, at) => planes[(at % size) * length + Math.floor(at / size)]);
  return Array.from(new TYPES[type](bytes.buffer));
}

const unpackAll = (record, names) => Promise.all(names.map((name) => unpack(record[name])));

function runningTotal(values) {
  let total = 0;
  return values.map((value) => (total += value));
}

async function readCase(packed) {
  const [gaps, centre, least, spread, scored] =
    await unpackAll(packed, ["gaps", "centre", "least", "spread", "scored"]);
  return {
    ...packed,
    // As text, because Plotly would move numbers into the reader's time zone.
    time: runningTotal(gaps).map((tick) =>
      packed.dated ? new Date(tick).toISOString().slice(0, -1).replace("T", " ") : tick),
    centre: centre.map((value) => packed.origin + value),
    least: least.map((value) => packed.origin + value),
    greatest: least.map((value, slot) => packed.origin + value + spread[slot]),
    scored,
  };
}

async function readRun(series, packed) {
  if (!packed.block) return packed;
  const [lower, upper, below, above] = await unpackAll(packed, ["lower", "upper", "below", "above"]);
  const bound = (offsets) => series.centre.map((centre, slot) => centre + offsets[Math.floor(slot / packed.block)]);
  const misses = below.map((count, slot) => count + above[slot]);
  const coverage = rollingCoverage(misses, series.scored, series.window);
  return { ...packed, lower: bound(lower), upper: bound(upper), below, above, coverage };
}

// Over the fewest slots that hold `window` outcomes.
function rollingCoverage(misses, scored, window) {
  const [missed, seen] = [misses, scored].map((counts) => runningTotal([0, ...counts]));
  let start = 0;
  return scored.map((_, slot) => {
    while (start < slot && seen[slot + 1] - seen[start + 1] >= window) start++;
    const outcomes = seen[slot + 1] - seen[start];
    return outcomes < window ? NaN : 1 - (missed[slot + 1] - missed[start]) / outcomes;
  });
}
