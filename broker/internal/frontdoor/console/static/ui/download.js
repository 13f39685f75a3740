/**
 * Has the browser save a file. Its type is dropped, so that no browser shows or runs it.
 * @param {Blob} content
 * @param {string} name
 */
export function download(content, name) {
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(content.slice(0, content.size, "application/octet-stream"));
  anchor.download = name;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}
