// Keeps the page of a running job up to date. The server sends the whole page each time.
// Only what differs is changed, so the reader's scroll, selection and click are left alone.

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) {
    old.replaceWith(fresh);
  } else if (old.nodeType === Node.TEXT_NODE) {
    old.data = fresh.data;
  } else {
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const name of fresh.getAttributeNames()) {
      old.setAttribute(name, fresh.getAttribute(name));
    }
    updateChildren(old, fresh);
  }
}

function updateChildren(old, fresh) {
  const olds = [...old.childNodes];
  const freshes = [...fresh.childNodes];
  freshes.forEach((child, index) => {
    if (index < olds.length) update(olds[index], child);
    else old.append(child);
  });
  for (const child of olds.slice(freshes.length)) child.remove();
}

// Nothing moves between the press of a Kill button and its release.
let isPressed = false;
addEventListener("pointerdown", (event) => (isPressed = event.target.matches("button")));
addEventListener("pointerup", () => (isPressed = false));
addEventListener("pointercancel", () => (isPressed = false));

// The form would work by itself, but sending it would stop the fetch that is under way.
addEventListener("submit", (event) => {
  event.preventDefault();
  fetch(event.target.action, { method: "POST", redirect: "manual" });
});

async function follow() {
  for (;;) {
    const response = await fetch("next");
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const isFinal = !page.querySelector("script");
    if (isFinal || !isPressed) {
      document.title = page.title;
      updateChildren(document.body, page.body);
    }
    if (isFinal) return;
  }
}

follow().catch(() => {
  document.title = document.querySelector("h1").textContent = "The master no longer answers";
  document.getElementById("news").textContent = "This is the last that it showed.";
  document.getElementById("farewell").hidden = false;
  for (const button of document.querySelectorAll("button")) button.remove();
});
