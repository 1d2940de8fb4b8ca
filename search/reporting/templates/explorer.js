// The map that a reader explores. explorer.py describes the data, and Plotly draws them.
// Names come from users' files, so they reach the page as text nodes and Plotly only escaped.
"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("explorer-data").textContent);
  const [plot, panel] = [byId("plot"), byId("panel")];
  const MOST_IMAGES = 300, MOST_MATCHES = 12, MOST_CLASSES = 24;
  const GREY = "#9aa3ad", INK = "#1f2933";
  let selected = null; // An index into data.names.
  let matches = [];
  let places = null; // Of the current map's members: {x, y, titles, axes}.

  const escaped = (text) => String(text).replace(/[&<>]/g, (each) => `&#${each.charCodeAt(0)};`);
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

  const axisName = (map, axis) => `axis ${axis + 1} (${Math.round(100 * map.shares[axis])}%)`;

  function offerAxes() {
    const map = currentMap(), axes = map.axes.map((_, axis) => [axis, axisName(map, axis)]);
    offer("layout", [["axes", "Axes"], ...(map.tsne ? [["tsne", "t-SNE"]] : [])], "axes");
    offer("across", axes, 0);
    offer("up", axes, Math.min(1, axes.length - 1));
    if (isTsne()) ["across", "up"].forEach((id) => showControl(id, false));
    showControl("intervals", map.intervals && !isTsne());
  }

  function findPlaces() {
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

  /** Return a trace of some of the map's members, given by their rows in it. */
  function trace(rows, style, hasIntervals) {
    const map = currentMap(), pick = (values) => rows.map((row) => values[row]);
    const bars = (axis, values) => hasIntervals && map.intervals && axis !== undefined && {
      array: rows.map((row) => map.intervals[1][axis][row] - values[row]),
      arrayminus: rows.map((row) => values[row] - map.intervals[0][axis][row]),
      symmetric: false, width: 0, thickness: 1, color: style.showlegend === false ? INK : GREY,
    };
    return {
      type: "scatter", mode: "markers", x: pick(places.x), y: pick(places.y), customdata: pick(map.members),
      hovertext: pick(map.members).map((object) => escaped(data.names[object])), hoverinfo: "text",
      error_x: bars(places.axes[0], places.x) || {}, error_y: bars(places.axes[1], places.y) || {}, ...style,
    };
  }

  const imageSide = () => Math.round(Math.max(22, Math.min(52, 0.5 * plot.clientWidth / Math.sqrt(places.x.length))));

  function traces() {
    const { members } = currentMap(), rows = members.map((_, row) => row);
    const column = data.columns[byId("colour").value], all = byId("intervals").checked;
    const hasImages = byId("show").value === "images", framed = hasImages && members.length <= MOST_IMAGES;
    const marker = framed ? { size: imageSide() + (column ? 6 : 2), symbol: "square" } : { size: members.length > 300 ? 6 : 9 };
    const valueOf = (row) => column.values[members[row]];
    const plain = (some, name, color) => trace(some, { name: escaped(shortened(name)), marker: { ...marker, color } }, all);
    const found = [];
    if (!column) {
      found.push(plain(rows, "", framed ? GREY : data.palette[0]));
    } else if (column.isQuantity) {
      const known = rows.filter((row) => valueOf(row) !== null);
      const scale = { color: known.map(valueOf), colorscale: "Viridis", colorbar: { thickness: 12, len: 0.6 } };
      found.push(trace(known, { marker: { ...marker, ...scale } }, all), plain(rows.filter((row) => valueOf(row) === null), "blank", GREY));
    } else {
      const counts = new Map();
      rows.map(valueOf).forEach((value) => value === null || counts.set(value, (counts.get(value) || 0) + 1));
      const classes = [...counts.keys()].sort((one, other) => counts.get(other) - counts.get(one)).slice(0, MOST_CLASSES).sort();
      const colour = (at) => (classes.length <= data.palette.length ? data.palette[at] : `hsl(${Math.round(360 * at / classes.length)}, 65%, ${at % 2 ? 62 : 38}%)`);
      found.push(...classes.map((value, at) => plain(rows.filter((row) => valueOf(row) === value), String(value), colour(at))));
      found.push(plain(rows.filter((row) => !classes.includes(valueOf(row))), counts.size > MOST_CLASSES ? "other or blank" : "blank", GREY));
    }
    const ringed = (objects, color, width, hasIntervals) => trace(
      objects.map((object) => members.indexOf(object)).filter((row) => row >= 0),
      { showlegend: false, marker: { size: marker.size + 9, symbol: framed ? "square-open" : "circle-open", color, line: { width } } },
      hasIntervals,
    );
    const near = selected === null ? [] : data.neighbours[selected].map(([object]) => object);
    const marked = matches.length > 1 ? [ringed(matches, "#d55e00", 2)] : [ringed(near, "#d55e00", 1.5), ringed([selected], INK, 3, true)];
    return [...found, ...marked].filter((each) => each.x.length);
  }

  /** Show the images in view, or as many names as do not hide each other. Zooming in shows more. */
  function label() {
    const { members } = currentMap(), show = byId("show").value;
    const [xRange, yRange] = [plot.layout.xaxis.range, plot.layout.yaxis.range];
    const perPixel = (xRange[1] - xRange[0]) / (plot.querySelector(".nsewdrag").getBoundingClientRect().width || 1);
    const within = (value, [low, high]) => value >= low && value <= high;
    const first = [selected, ...matches, ...(data.neighbours[selected] || []).map(([object]) => object)];
    const rows = [...new Set([...first.map((object) => members.indexOf(object)), ...members.keys()])]
      .filter((row) => row >= 0 && within(places.x[row], xRange) && within(places.y[row], yRange));
    const hidesNone = show === "names" || rows.length > MOST_IMAGES, boxes = [];
    const shown = rows.filter((row) => {
      if (!hidesNone) return show === "images";
      const [width, height] = show === "names" ? [6.5 * shortened(data.names[members[row]]).length + 8, 18] : [imageSide(), imageSide()];
      const box = { x: places.x[row] / perPixel, y: places.y[row] / perPixel, width };
      const isFree = boxes.every((other) => Math.abs(other.x - box.x) > (other.width + width) / 2 || Math.abs(other.y - box.y) > height);
      return show !== "dots" && isFree && boxes.length < MOST_IMAGES && boxes.push(box);
    }).reverse();
    const at = (row) => ({ x: places.x[row], y: places.y[row], xref: "x", yref: "y", xanchor: "center" });
    const side = imageSide() * perPixel;
    return Plotly.relayout(plot, {
      images: show !== "images" ? [] : shown.map((row) => ({ ...at(row), source: data.images[members[row]], sizex: side, sizey: side, yanchor: "middle" })),
      annotations: show !== "names" ? [] : shown.map((row) => (
        { ...at(row), text: escaped(shortened(data.names[members[row]])), showarrow: false, yshift: 11, font: { size: 11 }, bgcolor: "rgba(255,255,255,0.6)" }
      )),
    });
  }

  async function draw(keepsZoom) {
    places = findPlaces();
    const column = data.columns[byId("colour").value];
    const axis = (name, title, values) => {
      const [low, high] = [Math.min(...values), Math.max(...values)], margin = 0.12 * (high - low || 1);
      const range = keepsZoom ? [...plot.layout[name].range] : [low - margin, high + margin];
      return { title: { text: title }, range, zeroline: false, showticklabels: !isTsne(), showgrid: !isTsne(), gridcolor: "#eef0f3" };
    };
    await Plotly.react(plot, traces(), {
      xaxis: axis("xaxis", places.titles[0], places.x),
      yaxis: { ...axis("yaxis", places.titles[1], places.y), scaleanchor: "x" },
      margin: { l: 50, r: 10, t: 30, b: 45 }, font: { family: "system-ui, sans-serif", color: INK },
      hovermode: "closest", dragmode: plot.layout?.dragmode || "zoom", showlegend: Boolean(column && !column.isQuantity),
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemsizing: "constant", itemclick: false, itemdoubleclick: false },
    }, {
      responsive: true, displaylogo: false, displayModeBar: true, doubleClick: false, showTips: false,
      modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", { name: "Show all", icon: Plotly.Icons.home, click: () => draw() }, "toImage"]],
      toImageButtonOptions: { format: "svg", filename: "map" },
    });
    await label();
  }

  function objectButton(object, ...after) {
    const image = data.images ? Object.assign(new Image(), { src: data.images[object], alt: "", className: "thumbnail" }) : null;
    const button = element("button", image, data.names[object]);
    button.onclick = () => select(object);
    return element("li", button, ...after);
  }

  function describe() {
    if (matches.length > 1 || selected === null) {
      const typed = byId("find").value.trim();
      const hint = "Click an object, or search for it, to see its neighbours. Drag to zoom in, and double-click to see all.";
      const said = !typed ? hint : matches.length ? `${matches.length} objects match.` : "No object matches.";
      return panel.replaceChildren(element("p", said), element("ul", ...matches.slice(0, MOST_MATCHES).map((object) => objectButton(object))));
    }
    const map = currentMap(), row = map.members.indexOf(selected), number = (value) => Number(value.toPrecision(3));
    const place = places.axes.map((axis) => {
      const ends = map.intervals ? `, 95% interval ${map.intervals.map((end) => end[axis][row].toFixed(2)).join(" to ")}` : "";
      return `axis ${axis + 1}: ${map.axes[axis][row].toFixed(2)}${ends}`;
    });
    const facts = data.columns.filter(({ values }) => values[selected] !== null).map(({ name, values }) => `${name}: ${values[selected]}`);
    const neighbours = element("ol", ...data.neighbours[selected].map(([object, similarity]) => objectButton(object, ` ${number(similarity)}`)));
    neighbours.id = "neighbours";
    panel.replaceChildren(
      element("h3", data.names[selected]),
      ...(data.images ? [Object.assign(new Image(), { src: data.images[selected], alt: "" })] : []),
      ...[facts.join(" · "), ...place].map((each) => element("p", each)),
      element("p", element("b", "Most similar")),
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
    if (!currentMap().members.includes(object)) byId("map").value = data.maps.findIndex((map) => map.members.includes(object));
    return update(keepsZoom);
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
    byId("print").open = false;
    plot.on("plotly_click", ({ points }) => select(points[0].customdata, true));
    plot.on("plotly_doubleclick", () => draw());
    plot.on("plotly_relayout", (change) => "images" in change || label());
    byId("find").oninput = search;
    byId("map").onchange = () => {
      if (!currentMap().members.includes(selected)) selected = null;
      update();
    };
    for (const id of ["layout", "across", "up"]) byId(id).onchange = () => update();
    for (const id of ["colour", "show", "intervals"]) byId(id).onchange = () => update(true);
  });
})();
