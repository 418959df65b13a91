// A small image given to Streamlit's uploader goes over the open socket instead, which saves two
// round trips and a run of the whole page. Larger files are left to the uploader.

const SMALL_FILE = 4 * 2 ** 20;

function listenForUploads(panel) {
  const listener = (event) => {
    if (!panel.root.isConnected) return document.removeEventListener("change", listener, true);
    const file = event.target.closest?.(".st-key-uploader") && event.target.files?.[0];
    if (!file || !file.size || file.size > SMALL_FILE || panel.leaving) return;
    event.stopPropagation();
    const reader = new FileReader();
    reader.onload = () => panel.send("upload", { name: file.name, base64: reader.result.split(",").pop() });
    reader.onerror = () => {
      panel.error = `${file.name} could not be read. Check that it is still there.`;
      panel.drawRest();
    };
    reader.onloadend = () => (event.target.value = ""); // so that the same file can be chosen again
    reader.readAsDataURL(file);
  };
  document.addEventListener("change", listener, true);
}
