// Dialogs, the crop box and the zoom. Their state is kept outside the HTML, which the server may redraw at any time.
window.bloraTools = (() => {
  const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
  const numbers = (text) => text.trim().split(/\s+/).map(Number);
  let box = [0, 0, 1, 1];

  function setBox(sides) {
    box = sides.map((side) => Math.round(clamp(side, 0, 1) * 1e4) / 1e4);
    const [left, top, right, bottom] = box.map((side) => side * 100);
    document.body.style.setProperty("--box", `${top}% ${100 - right}% ${100 - bottom}% ${left}%`);
  }

  function moved([left, top, right, bottom], across, down) {
    across = clamp(across, -left, 1 - right);
    down = clamp(down, -top, 1 - bottom);
    return [left + across, top + down, right + across, bottom + down];
  }

  // A drag from near a corner resizes the box, one from inside moves it, and any other draws a new one.
  function dragBox(area, start) {
    const frame = area.getBoundingClientRect();
    const at = (event) => [(event.clientX - frame.left) / frame.width, (event.clientY - frame.top) / frame.height];
    const [x, y] = at(start);
    const first = box;
    const [left, top, right, bottom] = first;
    const opposite = (value, low, high, size) => (Math.abs(value - low) * size < 18 ? high : Math.abs(value - high) * size < 18 ? low : null);
    const corner = [opposite(x, left, right, frame.width), opposite(y, top, bottom, frame.height)];
    const resizing = !corner.includes(null);
    const inside = x > left && x < right && y > top && y < bottom && (right - left) * (bottom - top) < 1;
    const [fromX, fromY] = resizing ? corner : [x, y];
    area.setPointerCapture(start.pointerId);
    area.onpointerup = () => (area.onpointermove = null);
    area.onpointermove = (event) => {
      const [toX, toY] = at(event);
      if ("fixed" in area.dataset || (inside && !resizing)) return setBox(moved(first, toX - x, toY - y));
      setBox([Math.min(fromX, toX), Math.min(fromY, toY), Math.max(fromX, toX), Math.max(fromY, toY)]);
    };
  }

  function nudgeBox(area, event) {
    const step = { ArrowLeft: [-0.02, 0], ArrowRight: [0.02, 0], ArrowUp: [0, -0.02], ArrowDown: [0, 0.02] }[event.key];
    if (!step) return;
    event.preventDefault();
    const [left, top, right, bottom] = box;
    if (!event.shiftKey || "fixed" in area.dataset) return setBox(moved(box, ...step));
    setBox([left, top, Math.max(right + step[0], left + 0.04), Math.max(bottom + step[1], top + 0.04)]);
  }

  function zoom(area, across = 0.5, down = 0.5) {
    document.body.classList.toggle("zoomed");
    area.scrollTo(across * area.scrollWidth - area.clientWidth / 2, down * area.scrollHeight - area.clientHeight / 2);
  }

  document.addEventListener("pointerdown", (event) => {
    const area = event.target.closest("[data-box]");
    if (area) dragBox(area, event);
  });

  document.addEventListener("click", ({ target, offsetX, offsetY }) => {
    if (target.dataset.setBox) setBox(numbers(target.dataset.setBox));
    if (target.matches(".zoomable img")) zoom(target.parentElement, offsetX / target.clientWidth, offsetY / target.clientHeight);
  });

  document.addEventListener("keydown", (event) => {
    const dialog = document.querySelector("dialog:modal");
    const area = event.target.closest("[data-box]");
    if (area) return nudgeBox(area, event);
    if (event.key === "z" && dialog?.querySelector(".zoomable")) return zoom(dialog.querySelector(".zoomable"));
    if (!document.body.classList.contains("zoomed")) dialog?.querySelector(`[data-key="${CSS.escape(event.key)}"]`)?.click();
  });

  return {
    read: () => box.join(" "),

    openDialogs(element) {
      const dialog = element.querySelector("dialog:not(:modal)");
      if (!dialog) return;
      document.body.classList.remove("zoomed");
      const area = dialog.querySelector("[data-box]");
      if (area) setBox(numbers(area.dataset.box));
      dialog.removeAttribute("open");
      dialog.showModal();
      dialog.oncancel = (event) => {
        event.preventDefault();
        dialog.querySelector("[data-do=close], .closes").click();
      };
    },
  };
})();
