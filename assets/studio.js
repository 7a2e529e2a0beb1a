// The little that the page does without asking the server.
window.blora = {
  // An anonymous visitor is a random token. The cookie ties picture links to this browser.
  identify(token, cookie) {
    token ||= Array.from(crypto.getRandomValues(new Uint32Array(6)), (part) => part.toString(36)).join("-");
    document.cookie = `${cookie}=${token}; path=/; SameSite=Lax`;
    return token;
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

  // Passes clicks on `data-do` elements to the server, after any question that they ask.
  relay(element, trigger) {
    element.addEventListener("click", (event) => {
      const data = event.target.closest("[data-do]")?.dataset;
      if (!data || (data.confirm && !confirm(data.confirm))) return;
      const answer = data.ask ? prompt(data.ask, data.answer) : "";
      if (answer !== null) trigger("click", { do: data.do, id: data.id, answer });
      if (data.do === "create" || data.do === "start") {
        // On a phone, the place where the picture will appear is far below the button.
        const place = element.closest("[role=tabpanel]").querySelector("#stage, [id$=-board]");
        if (place.getBoundingClientRect().top > innerHeight / 2) place.scrollIntoView({ behavior: "smooth" });
      }
    });
  },
};

// Presses a group's hidden button once its sliders are at rest. Gradio's `release` misses the keyboard.
document.addEventListener("input", (event) => {
  const group = event.target.closest(".settles");
  if (!group) return;
  const press = () => (group.querySelector("input:active") ? wait() : group.querySelector(".settled").click());
  const wait = () => (group.timer = setTimeout(press, 300));
  clearTimeout(group.timer);
  wait();
});

// A file dropped outside every upload field is a result whose settings are wanted.
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (event.defaultPrevented || !event.dataTransfer.files.length) return;
  event.preventDefault();
  const input = document.querySelector("#restore input[type=file]");
  input.files = event.dataTransfer.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
});
