// Brings a view up to date with the server's HTML. Gradio's own way goes by position, so when a list grows, the button
// that has the focus or is being pressed becomes another item's. Here an element stays with what it stands for.
window.bloraPatch = (() => {
  // A list's entries tell themselves apart by `data-item`. Blank text matches nothing, or it would displace elements.
  function identity(node) {
    if (!(node instanceof Element)) return node.data.trim() || Symbol();
    const { do: verb, upload, item } = node.dataset;
    return [node.nodeName, node.id, node.classList[0], verb, upload, item].join();
  }

  function patched(node, fresh) {
    if (node.isEqualNode(fresh)) return node;
    if (!(node instanceof Element)) return fresh;
    for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    patchChildren(node, fresh);
    return node;
  }

  function patchChildren(parent, fresh) {
    const spare = Map.groupBy(parent.childNodes, identity);
    const children = [...fresh.childNodes].map((child) => {
      const known = spare.get(identity(child))?.shift();
      return known ? patched(known, child) : child;
    });
    const kept = new Set(children);
    for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
    // Only what is out of place is moved, since moving takes away the focus.
    children.forEach((child, place) => {
      const there = parent.childNodes[place] ?? null;
      if (there !== child) parent.insertBefore(child, there);
    });
  }

  // The HTML opens with a comment that holds its turn. One from before the last click is late, and is passed over.
  return (view, html) => {
    const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
    const turn = Number(content.firstChild?.data ?? 0);
    if (turn < view.turn) return;
    view.turn = turn;
    patchChildren(view, content);
  };
})();
