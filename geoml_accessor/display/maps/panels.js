// The legend, caption, period slider and tooltip. Users' text only ever becomes textContent.

function element(tag, className, parent, text = "") {
  const made = L.DomUtil.create(tag, className, parent);
  made.textContent = text;
  return made;
}

// Leaflet's layer control reads its labels as HTML.
const asHtml = (text) => element("span", "", null, text).innerHTML;

function panel(className, position) {
  const box = element("div", `sml-panel ${className}`);
  L.DomEvent.disableClickPropagation(box).disableScrollPropagation(box);
  return Object.assign(L.control({ position }), { box, onAdd: () => box });
}

// Leaflet's layer control, with one radio button for each name and layer.
function chooser(names, layers, options) {
  const control = L.control.layers(null, null, { autoZIndex: false, ...options });
  names.forEach((name, i) => control.addBaseLayer(layers[i], asHtml(name)));
  return control;
}

function fillLegend(box, theme, period, hidden, onToggle) {
  box.replaceChildren();
  element("div", "sml-title", box, theme.title);
  const list = element("div", "sml-entries", box);
  theme.entries.forEach(({ label, colour }, code) => {
    const line = element("button", "sml-entry", list);
    line.title = "Show or hide this class";
    line.setAttribute("aria-pressed", !hidden.has(code));
    element("span", "sml-swatch", line).style.background = colour;
    element("span", "sml-label", line, label);
    element("span", "sml-count", line, theme.counts[period][code].toLocaleString("en-US"));
    line.onclick = () => {
      if (!hidden.delete(code)) hidden.add(code);
      line.setAttribute("aria-pressed", !hidden.has(code));
      onToggle();
    };
  });
  element("div", "sml-caption", box, theme.caption);
}

function periodSlider(periods, first, onChange) {
  const control = panel("sml-periods", "topright");
  const label = element("div", "sml-title", control.box, periods[first]);
  const slider = element("input", "", control.box);
  Object.assign(slider, {
    type: "range",
    max: periods.length - 1,
    value: first,
    ariaLabel: "Period",
  });
  slider.oninput = () => {
    label.textContent = periods[slider.value];
    onChange(+slider.value);
  };
  return control;
}

function tooltipTable([first, ...lines], others) {
  const box = element("div", "");
  element("div", "sml-title", box, first.join(" "));
  const table = element("table", "", box);
  for (const [title, text] of lines) {
    const line = element("tr", "", table);
    element("th", "", line, title);
    element("td", "", line, text);
  }
  if (others)
    element("div", "sml-note", box, `and ${others.toLocaleString("en-US")} more at this spot`);
  return box;
}
