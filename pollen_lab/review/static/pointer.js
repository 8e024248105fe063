// The mouse in a field. A click selects; a drag draws a box, or changes the selected one; a right drag pans.

const GRIP = 7; // points from an edge
const SLACK = 5; // points that a click may slip

const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
const holds = ([x1, y1, x2, y2], [x, y], margin = 0) => x > x1 - margin && x < x2 + margin && y > y1 - margin && y < y2 + margin;

// `actions` are select(item), draft({ box, item }), finish() and focus(step).
export function followPointer(viewer, actions) {
  const { canvas } = viewer;
  const at = (event) => [event.offsetX, event.offsetY];
  let drag = null;

  // Which of the selected box's x1, y1, x2, y2 a drag from here would move.
  function edgesAt(point) {
    const { current, plain } = viewer.scene();
    const box = current && !current.foreign && !plain && viewer.toScreen(current.box);
    if (!box || !holds(box, point, GRIP)) return null;
    const near = box.map((value, index) => Math.abs(value - point[index % 2]) <= GRIP);
    return near.some(Boolean) ? near : [true, true, true, true];
  }

  function cursorFor(edges) {
    if (!edges || edges.every(Boolean)) return edges ? "move" : "";
    return `${edges[1] ? "n" : edges[3] ? "s" : ""}${edges[0] ? "w" : edges[2] ? "e" : ""}-resize`;
  }

  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = (event) => {
    if (!viewer.scene().picture) return;
    canvas.setPointerCapture(event.pointerId);
    const pans = event.button !== 0 || event.shiftKey;
    drag = { from: at(event), centre: viewer.centre, pans, edges: edgesAt(at(event)), item: viewer.scene().current, moved: false };
  };
  canvas.onpointermove = (event) => {
    if (!drag) return void (canvas.style.cursor = cursorFor(edgesAt(at(event))));
    const way = at(event).map((value, axis) => (value - drag.from[axis]) / viewer.zoom);
    drag.moved ||= Math.hypot(...way) * viewer.zoom > SLACK;
    if (!drag.moved) return;
    if (drag.pans) return viewer.look(drag.centre.map((value, axis) => value - way[axis]));
    if (!drag.edges) return actions.draft({ box: [...viewer.toImage(drag.from), ...viewer.toImage(at(event))] });
    actions.draft({ item: drag.item, box: drag.item.box.map((value, index) => value + (drag.edges[index] ? way[index % 2] : 0)) });
  };
  canvas.onpointerup = (event) => {
    if (drag && !drag.pans) {
      const under = viewer.scene().items.filter((item) => holds(item.box, viewer.toImage(at(event))));
      drag.moved ? actions.finish() : actions.select(under.sort((a, b) => area(a.box) - area(b.box))[0]);
    }
    drag = null;
  };
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const turn = event.deltaY || event.deltaX;
    if (!viewer.scene().field) return;
    if (event.shiftKey) actions.focus(Math.sign(turn));
    else viewer.zoomBy(Math.exp(-Math.sign(turn) * Math.min(0.25, Math.abs(turn) * (event.deltaMode ? 0.1 : 0.01))), viewer.toImage(at(event)));
  }, { passive: false });
}
