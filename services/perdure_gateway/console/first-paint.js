// Not a module, so that it runs before anything is drawn in the wrong theme.
try {
  const theme = localStorage.getItem("theme");
  if (theme) document.documentElement.dataset.theme = theme;
} catch {
  // Where storage is refused, the system's theme stands.
}
