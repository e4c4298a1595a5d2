// Copies the snippet beside the button. The newer clipboard API is absent on plain HTTP, which the daemon speaks.
addEventListener("click", ({ target }) => {
  if (!target.matches("button.copy")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  target.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
});

