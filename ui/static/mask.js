// Painting a mask. What is marked is whatever the canvas has that is not transparent.
window.bloraMask = (() => {
  const MARK = "#7c3aed";
  const taken = new WeakMap(); // For each canvas, the link of the last selection that was added to it.

  function flood(canvas, colour, operation) {
    const context = Object.assign(canvas.getContext("2d"), { fillStyle: colour, globalCompositeOperation: operation });
    context.fillRect(0, 0, canvas.width, canvas.height);
  }

  async function add(canvas, link) {
    const picture = Object.assign(new Image(), { src: link });
    await picture.decode();
    const layer = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    layer.drawImage(picture, 0, 0, canvas.width, canvas.height);
    const pixels = layer.getImageData(0, 0, canvas.width, canvas.height);
    for (let red = 0; red < pixels.data.length; red += 4) pixels.data[red + 3] = pixels.data[red];
    layer.putImageData(pixels, 0, 0);
    Object.assign(canvas.getContext("2d"), { globalCompositeOperation: "source-over" }).drawImage(layer.canvas, 0, 0);
    flood(canvas, MARK, "source-in");
  }

  function apply(canvas, dialog) {
    const mask = new OffscreenCanvas(canvas.width, canvas.height);
    mask.getContext("2d").drawImage(canvas, 0, 0);
    flood(mask, "white", "source-in");
    flood(mask, "black", "destination-over");
    const file = mask.convertToBlob().then((png) => [new File([png], "mask.png")]);
    blora.upload(dialog.closest(".block.view"), { upload: "mask", id: dialog.dataset.id }, file);
  }

  document.addEventListener("pointerdown", (start) => {
    const canvas = start.target.closest("#masking canvas");
    if (!canvas) return;
    const dialog = canvas.closest("dialog");
    const tool = dialog.querySelector("[name=tool]:checked").value;
    const at = (event) => [event.offsetX / canvas.clientWidth, event.offsetY / canvas.clientHeight];
    if (tool === "select") return blora.send({ view: "layout", do: "select", id: dialog.dataset.id, answer: at(start).join(" ") });
    const context = Object.assign(canvas.getContext("2d"), {
      globalCompositeOperation: tool === "erase" ? "destination-out" : "source-over",
      lineWidth: (dialog.querySelector("[name=brush]").value / 100) * Math.max(canvas.width, canvas.height),
      lineCap: "round",
      lineJoin: "round",
      strokeStyle: MARK,
    });
    const stroke = (event) => {
      const [across, down] = at(event);
      context.lineTo(across * canvas.width, down * canvas.height);
      context.stroke();
    };
    context.beginPath();
    stroke({ offsetX: start.offsetX + 0.1, offsetY: start.offsetY }); // So that a click leaves a dot.
    stroke(start);
    canvas.setPointerCapture(start.pointerId);
    canvas.onpointermove = stroke;
    canvas.onpointerup = () => (canvas.onpointermove = null);
  });

  document.addEventListener("click", ({ target }) => {
    const dialog = target.closest("#masking");
    const canvas = dialog?.querySelector("canvas");
    if (target.dataset.mask === "invert") flood(canvas, MARK, "xor");
    if (target.dataset.mask === "clear") flood(canvas, MARK, "destination-out");
    if (target.dataset.mask === "apply") apply(canvas, dialog);
  });

  return {
    async follow(element) {
      const canvas = element.querySelector("#masking canvas");
      if (!canvas) return;
      const [first, last] = [!taken.has(canvas), taken.get(canvas)];
      const { start, add: selection } = canvas.dataset;
      taken.set(canvas, selection);
      if (first && start) await add(canvas, start);
      if (first && start && canvas.closest("dialog").dataset.inverted === "true") flood(canvas, MARK, "xor");
      if (selection && selection !== last) await add(canvas, selection);
    },
  };
})();
