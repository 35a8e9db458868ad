// The classes and the figures. `documents.js` follows in the same module.
const $ = (id) => document.getElementById(id);

// Children are nodes or strings, so users' text is never parsed as HTML.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function unpacked(name) {
  const binary = atob($(`packed-${name}`).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = binary.charCodeAt(place);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip")));
}

// Calls `act` with the data attributes of any clicked element that has `data-NAME`.
function onClick(name, act) {
  document.addEventListener("click", (event) => {
    const target = event.target.closest(`[data-${name}]`);
    if (target) act(target.dataset, target);
  });
}

onClick("class", ({ class: position }, target) => {
  for (const article of $("evidence").children) article.hidden = article.id !== `class-${position}`;
  for (const button of $("sizes").children) button.setAttribute("aria-pressed", button.dataset.class === position);
  if (!$("sizes").contains(target)) {
    $("sizes").scrollTop = $("sizes").querySelector("[aria-pressed=true]").offsetTop;
    $("classes").scrollIntoView();
  }
});

$("class-search")?.addEventListener("input", ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  for (const button of $("sizes").children) {
    button.hidden = !$(`class-${button.dataset.class}`).firstElementChild.textContent.toLowerCase().includes(wanted);
  }
});

async function drawFigures() {
  const holders = document.querySelectorAll("[data-figure]");
  if (!holders.length) return;
  document.head.append(element("script", {}, await unpacked("plotly").text()));
  const figures = await unpacked("figures").json();
  // These are the only buttons, so none offers to send the figure anywhere.
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]] };
  for (const holder of holders) {
    const { data, layout } = figures[holder.dataset.figure];
    // On a phone a drag must scroll the page, and the map has no room for a legend or for more than a few names.
    if (holder.clientWidth < 600) {
      Object.assign(layout, { showlegend: false, dragmode: false, annotations: layout.annotations?.slice(0, 8) });
    }
    await Plotly.newPlot(holder, data, layout, config);
  }
}
