// Passes what is done on our own HTML to the server, one thing after another.
window.blora = (() => {
  const gradio = {};
  let answered;
  // Whatever is clicked before the page has its state, or during an upload, waits here for its turn.
  let queue = new Promise((resolve) => (answered = resolve));

  function send(click, files) {
    return (queue = queue
      .then(async () => {
        const sent = { ...click, files: await files };
        await new Promise((resolve) => {
          answered = resolve;
          gradio.trigger("click", sent);
        });
      })
      .catch((error) => complain(error.message)));
  }

  function complain(text) {
    const toast = Object.assign(document.createElement("p"), { className: "toast failed", role: "alert", textContent: text });
    toast.onclick = () => toast.remove();
    setTimeout(toast.onclick, 15000);
    document.querySelector("#notice").append(toast);
  }

  async function uploaded(file) {
    if (file.size > gradio.limit) throw Error(`${file.name} is larger than this server's limit of ${gradio.limit / 2 ** 20} MB. Save a smaller file.`);
    const answer = await gradio.upload(file).catch(() => null);
    if (!answer?.path) throw Error(`${file.name} could not be uploaded. Try again.`);
    return answer.path;
  }

  // One that fails costs only itself. With none left, nothing is sent.
  async function allUploaded(files) {
    const results = await Promise.allSettled([...(await files)].map(uploaded));
    const paths = results.flatMap(({ value }) => value ?? []);
    const failure = results.find(({ reason }) => reason)?.reason;
    if (!paths.length) throw failure ?? Error("That folder is empty.");
    if (failure) complain(failure.message);
    return paths;
  }

  async function upload(view, data, files) {
    if (files.length === 0) return;
    view.classList.add("uploading");
    await send({ view: view.id, do: data.upload ?? data.drop, id: data.id }, allUploaded(files));
    view.classList.remove("uploading");
  }

  // An upload has only a name, so a file's subfolders go into that. What lies in a hidden one is not sent.
  function located(file, path) {
    const folders = path.split("/").filter(Boolean).slice(1, -1);
    if (folders.some((name) => /^(\.|__macosx$|@eadir$|[$#]recycle)/i.test(name))) return [];
    return file.name.startsWith(".") ? [file] : [new File([file], [...folders, file.name].join(" - "))];
  }

  async function filesIn(entry) {
    if (entry.isFile) return located(await new Promise((resolve) => entry.file(resolve)), entry.fullPath);
    const [reader, entries] = [entry.createReader(), []];
    for (let more; (more = await new Promise((resolve) => reader.readEntries(resolve))).length; ) entries.push(...more);
    entries.sort((one, other) => one.name.localeCompare(other.name));
    return (await Promise.all(entries.map(filesIn))).flat();
  }

  function dropped({ items }) {
    const found = [...items].map((item) => (item.webkitGetAsEntry()?.isDirectory ? filesIn(item.webkitGetAsEntry()) : item.getAsFile() ?? []));
    return Promise.all(found).then((files) => files.flat());
  }

  // On a small screen, the place where the pictures will appear is far from the button.
  function reveal(button) {
    const place = button.closest("[role=tabpanel]").querySelector(`[id$=${button.dataset.reveal}]`);
    const top = place.getBoundingClientRect().top;
    if (top < 0 || top > innerHeight / 2) place.scrollIntoView({ behavior: "smooth" });
  }

  // The second half of a double click must not answer a pair that has only just appeared.
  let lastPick = -Infinity;
  function seen(button) {
    const loaded = [...button.parentElement.querySelectorAll("img")].every((picture) => picture.complete);
    if (!loaded || performance.now() - lastPick < 1000) return false;
    lastPick = performance.now();
    return true;
  }

  document.addEventListener("click", async (event) => {
    const button = event.target.closest(".view [data-do]");
    if (!button) return;
    const data = button.dataset;
    if ((data.reveal && event.detail > 1) || ("onceSeen" in data && !seen(button))) return;
    if (data.confirm && !confirm(data.confirm)) return;
    const answer = data.ask ? prompt(data.ask, data.answer) : data.from ? bloraTools.read(button) : data.answer;
    const click = { view: button.closest(".block.view").id, do: data.do, id: data.id, answer };
    if (answer === null) return;
    if ("aside" in data) return gradio.trigger("submit", click); // It takes long, and nothing has to wait for it.
    await send(click);
    if (data.reveal && button.isConnected) reveal(button);
  });

  document.addEventListener("change", ({ target }) => {
    if (!target.dataset.upload) return;
    upload(target.closest(".block.view"), { ...target.dataset }, [...target.files].flatMap((file) => located(file, file.webkitRelativePath)));
    target.value = "";
  });

  // A file that is dropped on nothing else is a result whose settings are wanted.
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    const place = event.target.closest("[data-drop]");
    upload(place?.closest(".block.view") ?? document.querySelector("#stage"), { drop: "drop", ...place?.dataset }, dropped(event.dataTransfer));
  });

  // A pasted picture goes to the slot under the pointer or with the focus, or else to the first empty one.
  document.addEventListener("paste", ({ clipboardData }) => {
    const slots = [".slot:hover", ".slot:focus-within", ".slot:not(:has(.filled))", ".slot"];
    const views = slots.flatMap((which) => [...document.querySelectorAll(`${which} .block.view`)]);
    const view = views.find((one) => one.checkVisibility());
    if (view) upload(view, { drop: "drop" }, clipboardData.files);
  });

  // Redraws once a control is at rest. Gradio's `release` misses the keyboard.
  document.addEventListener("input", ({ target }) => {
    const control = target.closest(".redraws");
    if (!control) return;
    const press = () => (control.querySelector("input:active") ? wait() : send({ view: "go", do: "redraw", id: control.id }));
    const wait = () => (control.timer = setTimeout(press, 300));
    clearTimeout(control.timer);
    wait();
  });

  // Once a sign-in has ended, a reload leads to the form for it.
  async function checkConnection() {
    const answer = await fetch("gradio_api/login_check").catch(() => null);
    document.body.classList.toggle("offline", !answer);
    if (answer?.status === 401) location.reload();
  }

  return {
    send,
    upload,

    answered(tab) {
      if (tab) document.querySelector(`#tabs button[data-tab-id="${CSS.escape(tab)}"]:not([aria-selected=true])`)?.click();
      answered();
    },

    connect(trigger, upload, limit) {
      if (!gradio.trigger) setInterval(checkConnection, 3000);
      Object.assign(gradio, { trigger, upload, limit });
    },

    // An anonymous visitor is a random token, and so is a window. The cookie ties picture links to this browser.
    identify(token, cookie) {
      const random = () => Array.from(crypto.getRandomValues(new Uint32Array(6)), (part) => part.toString(36)).join("-");
      token ||= random();
      document.cookie = `${cookie}=${token}; path=/; SameSite=Lax`;
      // A duplicated tab starts with a copy of this storage, and is not a reload.
      if (performance.getEntriesByType("navigation")[0].type !== "reload" || !sessionStorage.bloraWindow) sessionStorage.bloraWindow = random();
      return [token, sessionStorage.bloraWindow, -new Date().getTimezoneOffset()];
    },

    // Shows each new message until it is clicked or has been there long enough to read.
    fade(element, watch) {
      const hide = () => (element.style.display = "none");
      element.addEventListener("click", hide);
      watch("value", () => {
        element.style.display = "";
        clearTimeout(element.timer);
        element.timer = setTimeout(hide, element.querySelector(".failed") ? 15000 : 6000);
      });
    },

    show(element, props, watch) {
      function shown() {
        bloraPatch(element, props.value);
        bloraTools.openDialogs(element);
        bloraMask.follow(element);
      }
      watch("value", shown);
      shown();
    },
  };
})();
