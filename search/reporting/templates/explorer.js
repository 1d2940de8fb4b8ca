// The map that a reader explores. explorer.py describes the data, and Plotly draws them.
// Names come from users' files, so they reach the page as text nodes and Plotly only escaped.
"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("explorer-data").textContent);
  const [plot, panel] = [byId("plot"), byId("panel")];
  const MOST_IMAGES = 300, MOST_MATCHES = 12, MOST_CLASSES = 24;
  const GREY = "#9aa3ad";
  const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  // On a touch screen a swipe scrolls the page, until the reader presses the button to zoom or pan.
  const IS_TOUCH = matchMedia("(pointer: coarse)").matches;
  const CONFIGURATION = {
    responsive: true, displaylogo: false, displayModeBar: true, doubleClick: false, showTips: false,
    modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", { name: "Show all", icon: Plotly.Icons.home, click: () => showAll() }, "toImage"]],
    toImageButtonOptions: { format: "svg", filename: "map" },
  };
  let selected = null; // An index into data.names.
  let matches = [];
  let coordinates = null; // The coordinates of the current map's members: {x, y, titles, axes}.

  const escaped = (text) => String(text).replace(/[&<>$]/g, (each) => `&#${each.charCodeAt(0)};`);
  const shortened = (text) => (text.length > 24 ? `${text.slice(0, 8)}…${text.slice(-15)}` : text);
  const currentMap = () => data.maps[byId("map").value];
  const isTsne = () => byId("layout").value === "tsne";
  const showControl = (id, isShown) => (byId(id).parentElement.hidden = !isShown);

  function element(tag, ...children) {
    const made = document.createElement(tag);
    made.append(...children.filter((each) => each !== null));
    return made;
  }

  /** Fill a menu with [value, text] pairs. It keeps its choice if that is still on offer. */
  function offer(id, options, otherwise) {
    const menu = byId(id), before = menu.value;
    menu.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
    menu.value = options.some(([value]) => String(value) === before) ? before : otherwise;
    showControl(id, options.length > 1);
  }

  const axisName = (map, axis) => `axis ${axis + 1}${map.attributes[axis] ? `: ${shortened(map.attributes[axis])}` : ""} (${Math.round(100 * map.shares[axis])}%)`;

  /** Another map has other axes, and starts from its widest. */
  const forgetAxes = () => ["across", "up"].forEach((id) => byId(id).replaceChildren());

  function offerAxes() {
    const map = currentMap(), axes = map.axes.map((_, axis) => [axis, axisName(map, axis)]);
    offer("layout", [["axes", "Axes"], ...(map.tsne ? [["tsne", "t-SNE"]] : [])], "axes");
    offer("across", axes, map.widest[0]);
    offer("up", axes, map.widest.at(-1));
    if (isTsne()) ["across", "up"].forEach((id) => showControl(id, false));
    showControl("intervals", map.intervals && !isTsne());
  }

  function findCoordinates() {
    const map = currentMap(), axes = [+byId("across").value, +byId("up").value];
    if (isTsne()) {
      return { x: map.tsne[0], y: map.tsne[1], titles: ["t-SNE: only near neighbours are meaningful", ""], axes: [] };
    }
    const [x, y] = axes.map((axis) => map.axes[axis]);
    if (axes[0] !== axes[1]) return { x, y, titles: axes.map((axis) => axisName(map, axis)), axes };
    const sorted = [...x].sort((one, other) => one - other), step = (sorted.at(-1) - sorted[0]) / x.length;
    const titles = [axisName(map, axes[0]), "order along that axis"];
    return { x, y: x.map((each) => step * sorted.indexOf(each)), titles, axes: axes.slice(0, 1) };
  }

  /** Return a trace of some of the map's members, given by their rows in it, at `spots`. */
  function trace(rows, spots, style) {
    const pick = (values) => rows.map((row) => values[row]), objects = pick(currentMap().members);
    return {
      type: "scatter", mode: "markers", x: pick(spots.x), y: pick(spots.y), customdata: objects,
      hovertext: objects.map((object) => escaped(data.names[object])), hoverinfo: "text", showlegend: false, ...style,
    };
  }

  function intervalTrace(rows, color) {
    const { intervals } = currentMap();
    const bars = (axis, values) => (!intervals || axis === undefined ? {} : {
      array: rows.map((row) => intervals[1][axis][row] - values[row]),
      arrayminus: rows.map((row) => values[row] - intervals[0][axis][row]),
      symmetric: false, width: 0, thickness: 1.5, color,
    });
    return trace(rows, coordinates, { marker: { size: 3, color }, error_x: bars(coordinates.axes[0], coordinates.x), error_y: bars(coordinates.axes[1], coordinates.y) });
  }

  /** Return the dots, or the frames of images, in the colours of the chosen column. */
  function colouredTraces(spots, marker) {
    const { members } = currentMap(), rows = [...members.keys()], column = data.columns[byId("colour").value];
    const valueOf = (row) => column.values[members[row]];
    const plain = (some, name, color) => trace(some, spots, { name: escaped(shortened(name)), showlegend: true, marker: { ...marker, color } });
    if (!column) return [plain(rows, "", marker.symbol === "square" ? GREY : data.palette[0])];
    if (column.isQuantity) {
      const known = rows.filter((row) => valueOf(row) !== null);
      const scale = { color: known.map(valueOf), colorscale: "Viridis", colorbar: { title: { text: escaped(shortened(column.name)), side: "right" }, thickness: 12, len: 0.6 } };
      return [trace(known, spots, { marker: { ...marker, ...scale } }), plain(rows.filter((row) => valueOf(row) === null), "blank", GREY)];
    }
    const counts = new Map();
    rows.map(valueOf).forEach((value) => value === null || counts.set(value, (counts.get(value) || 0) + 1));
    const classes = [...counts.keys()].sort((one, other) => counts.get(other) - counts.get(one)).slice(0, MOST_CLASSES).sort();
    const palette = data.palette.map((color) => (color === "#000000" ? theme("ink") : color));
    const colour = (at) => (classes.length <= palette.length ? palette[at] : `hsl(${Math.round(360 * at / classes.length)}, 65%, ${at % 2 ? 62 : 38}%)`);
    return [
      ...classes.map((value, at) => plain(rows.filter((row) => valueOf(row) === value), String(value), colour(at))),
      plain(rows.filter((row) => !classes.includes(valueOf(row))), counts.size > MOST_CLASSES ? "other or blank" : "blank", GREY),
    ];
  }

  /** Return all traces. `frames` has the side of the images in pixels, and where they stand. */
  function traces(frames) {
    const { members } = currentMap(), spots = frames || coordinates;
    const rowsOf = (objects) => objects.map((object) => members.indexOf(object)).filter((row) => row >= 0);
    const border = byId("colour").value === "none" ? 2 : 6;
    const marker = frames ? { size: frames.side + border, symbol: "square" } : { symbol: "circle", ...(members.length > 300 ? { size: 6, opacity: 0.45 } : { size: 9 }) };
    const ringed = (objects, color, width) => trace(rowsOf(objects), spots, { marker: { size: marker.size + 5, symbol: `${marker.symbol}-open`, color, line: { width } } });
    const ends = (key) => [...members.keys()].flatMap((row) => [coordinates[key][row], spots[key][row], null]);
    return [
      { type: "scatter", mode: "lines+markers", x: frames ? ends("x") : [], y: ends("y"), hoverinfo: "skip", showlegend: false, line: { color: GREY, width: 1 }, marker: { size: 4 } },
      intervalTrace(byId("intervals").checked ? [...members.keys()] : [], GREY),
      ...colouredTraces(spots, marker),
      ringed(selected === null ? matches : data.neighbours[selected].map(([object]) => object), "#d55e00", 2),
      intervalTrace(rowsOf([selected]), theme("ink")),
      ringed([selected], theme("ink"), 3),
    ].filter((each) => each.x.length);
  }

  /** Return the rows in view, the selected object and its neighbours first. */
  function rowsInView() {
    const { members } = currentMap(), within = (value, [low, high]) => value >= low && value <= high;
    const first = [selected, ...matches, ...(data.neighbours[selected] || []).map(([object]) => object)];
    return [...new Set([...first.map((object) => members.indexOf(object)), ...members.keys()])]
      .filter((row) => row >= 0 && within(coordinates.x[row], plot.layout.xaxis.range) && within(coordinates.y[row], plot.layout.yaxis.range));
  }

  /** Give each image the nearest spot, on rings about its coordinates, where it hides no other. */
  function spread(rows, side, perPixel) {
    const spots = { side, x: [...coordinates.x], y: [...coordinates.y] }, step = (side + 7) * perPixel, placed = [];
    const fits = (value, [low, high]) => value > low + step / 2 && value < high - step / 2;
    const isFree = ([x, y]) => fits(x, plot.layout.xaxis.range) && fits(y, plot.layout.yaxis.range)
      && placed.every(([otherX, otherY]) => Math.max(Math.abs(otherX - x), Math.abs(otherY - y)) >= step);
    for (const row of [...rows].sort((one, other) => one - other)) {
      for (let ring = 0, spot; ring < 60 && !spot; ring++) {
        const angles = Array.from({ length: 1 + 6 * ring }, (_, at) => 2 * Math.PI * at / (1 + 6 * ring));
        spot = angles.map((angle) => [coordinates.x[row] + ring * step / 4 * Math.cos(angle), coordinates.y[row] + ring * step / 4 * Math.sin(angle)]).find(isFree);
        if (spot) placed.push(([spots.x[row], spots.y[row]] = spot));
      }
    }
    return spots;
  }

  /** Keep the rows whose labels hide no earlier one. `sizeOf` gives a label's size in pixels. */
  function apart(rows, sizeOf, perPixel) {
    const kept = [], gap = (values, one, other) => Math.abs(values[one] - values[other]) / perPixel;
    for (const row of rows) {
      const [width, height] = sizeOf(row);
      const isFree = kept.every((other) => gap(coordinates.x, row, other) > (sizeOf(other)[0] + width) / 2 || gap(coordinates.y, row, other) > height);
      if (isFree && kept.length < MOST_IMAGES) kept.push(row);
    }
    return kept;
  }

  /** Label what is in view: with every image if there is room, and otherwise as many as fit. */
  function label() {
    const { members } = currentMap(), show = byId("show").value, rows = rowsInView();
    const box = plot.querySelector(".nsewdrag").getBoundingClientRect(), [low, high] = plot.layout.xaxis.range;
    const perPixel = (high - low) / (box.width || 1), nameOf = (row) => shortened(data.names[members[row]]);
    const room = Math.sqrt(box.width * box.height / (3 * rows.length)) - 7, side = Math.round(Math.max(20, Math.min(64, room)));
    const frames = show === "images" && room >= 16 ? spread(rows, side, perPixel) : null, spots = frames || coordinates;
    const at = (row) => ({ x: spots.x[row], y: spots.y[row], xref: "x", yref: "y", xanchor: "center" });
    const images = show !== "images" ? [] : (frames ? rows : apart(rows, () => [side, side], perPixel)).map((row) => (
      { ...at(row), source: data.images[members[row]], sizex: side * perPixel, sizey: side * perPixel, yanchor: "middle" }
    ));
    const annotations = show !== "names" ? [] : apart(rows, (row) => [7 * nameOf(row).length + 8, 18], perPixel).map((row) => (
      { ...at(row), text: escaped(nameOf(row)), showarrow: false, yshift: 11, font: { size: 11 } }
    ));
    return Plotly.react(plot, traces(frames), { ...plot.layout, images, annotations }, CONFIGURATION);
  }

  async function draw(keepsZoom) {
    coordinates = findCoordinates();
    const column = data.columns[byId("colour").value];
    const axis = (name, title, values) => {
      const [low, high] = [Math.min(...values), Math.max(...values)], margin = 0.12 * (high - low || 1);
      const range = keepsZoom ? [...plot.layout[name].range] : [low - margin, high + margin];
      return { title: { text: escaped(title) }, range, zeroline: false, showticklabels: !isTsne(), showgrid: !isTsne(), gridcolor: theme("shade") };
    };
    await Plotly.react(plot, traces(null), {
      xaxis: axis("xaxis", coordinates.titles[0], coordinates.x),
      yaxis: { ...axis("yaxis", coordinates.titles[1], coordinates.y), scaleanchor: "x" },
      margin: { l: 50, r: 10, t: 30, b: 45 }, font: { family: "system-ui, sans-serif", color: theme("ink") },
      paper_bgcolor: theme("paper"), plot_bgcolor: theme("paper"),
      modebar: { bgcolor: theme("paper"), color: theme("faint"), activecolor: theme("link") },
      hovermode: "closest", dragmode: plot.layout?.dragmode ?? (!IS_TOUCH && "zoom"), showlegend: Boolean(column && !column.isQuantity),
      legend: { title: { text: column && escaped(shortened(column.name)) }, orientation: "h", x: 0, y: 1, yanchor: "top", bgcolor: `${theme("paper")}a0`, itemsizing: "constant", itemclick: false, itemdoubleclick: false },
    }, CONFIGURATION);
    await label();
  }

  function objectButton(object, ...after) {
    const image = data.images ? Object.assign(new Image(), { src: data.images[object], alt: "", className: "thumbnail" }) : null;
    const button = element("button", image, data.names[object]);
    button.onclick = () => select(object);
    return element("li", button, ...after);
  }

  function describe() {
    if (selected === null) {
      const typed = byId("find").value.trim();
      const hint = (IS_TOUCH
        ? "Tap an object, or search for it, to see its neighbours. The buttons above the map zoom and pan, and the house shows all."
        : "Click an object, or search for it, to see its neighbours. Escape clears the selection. Drag to zoom in, and double-click to see all.")
        + (data.images ? " Images are moved apart, with lines to their true positions. To see only the positions, choose dots under Show." : "");
      const said = !typed ? hint : matches.length ? `${matches.length} objects match. Enter selects the first.` : "No object matches.";
      return panel.replaceChildren(element("p", said), element("ul", ...matches.slice(0, MOST_MATCHES).map((object) => objectButton(object))));
    }
    const map = currentMap(), row = map.members.indexOf(selected), number = (value) => Number(value.toPrecision(3));
    const place = coordinates.axes.map((axis) => {
      const ends = map.intervals ? `, 95% interval ${map.intervals.map((end) => end[axis][row].toFixed(2)).join(" to ")}` : "";
      return `axis ${axis + 1}: ${map.axes[axis][row].toFixed(2)}${ends}`;
    });
    const facts = data.columns.filter(({ values }) => values[selected] !== null).map(({ name, values }) => `${name}: ${values[selected]}`);
    const neighbours = element("ol", ...data.neighbours[selected].map(([object, similarity]) => objectButton(object, element("small", `similarity ${number(similarity)}`))));
    neighbours.id = "neighbours";
    panel.replaceChildren(
      element("h3", data.names[selected]),
      ...(data.images ? [Object.assign(new Image(), { src: data.images[selected], alt: "" })] : []),
      ...[facts.join(" · "), ...place].map((each) => element("p", each)),
      element("p", element("b", "Most similar objects"), " (1 is identical)"),
      neighbours,
    );
  }

  async function update(keepsZoom) {
    offerAxes();
    await draw(keepsZoom);
    describe();
  }

  function select(object, keepsZoom) {
    [selected, matches] = [object, []];
    if (!currentMap().members.includes(object)) {
      byId("map").value = data.maps.findIndex((map) => map.members.includes(object));
      forgetAxes();
    }
    return update(keepsZoom);
  }

  /** Undo any zoom. On a touch screen, swiping then scrolls the page again. */
  function showAll() {
    if (IS_TOUCH) plot.layout.dragmode = false;
    return draw();
  }

  function clear() {
    [selected, matches, byId("find").value] = [null, [], ""];
    return update(true);
  }

  function search() {
    const typed = byId("find").value.trim().toLowerCase(), names = data.names.map((name) => name.toLowerCase());
    const found = typed ? [...names.keys()].filter((object) => names[object].includes(typed)) : [];
    if (names.includes(typed) || found.length === 1) return select(names.includes(typed) ? names.indexOf(typed) : found[0]);
    [selected, matches] = [null, found];
    return update();
  }

  offer("map", data.maps.map((map, at) => [at, map.title]), 0);
  offer("colour", [["none", "nothing"], ...data.columns.map((column, at) => [at, column.name])], data.colour ?? "none");
  offer("show", [...(data.images ? [["images", "images"]] : []), ["names", "names"], ["dots", "dots"]], data.images ? "images" : "names");
  byId("explorer").hidden = false;
  update().then(() => {
    byId("explorer").dataset.ready = "";
    plot.on("plotly_click", ({ points }) => select(points[0].customdata, true));
    plot.on("plotly_doubleclick", showAll);
    plot.on("plotly_relayout", label);
    byId("find").oninput = search;
    byId("find").onkeydown = ({ key }) => void (key === "Enter" && matches.length && select(matches[0]));
    addEventListener("keydown", ({ key }) => key === "Escape" && clear());
    matchMedia("(prefers-color-scheme: dark)").onchange = () => update(true);
    byId("map").onchange = () => {
      if (!currentMap().members.includes(selected)) selected = null;
      forgetAxes();
      update();
    };
    for (const id of ["layout", "across", "up"]) byId(id).onchange = () => update();
    for (const id of ["colour", "show", "intervals"]) byId(id).onchange = () => update(true);
  });
})();
