// Tells a product that shows the console in a frame how tall the page is.
// The message is the one that svix-react's <AppPortal fullSize> listens for.

function reportHeight() {
  const height = Math.ceil(document.documentElement.getBoundingClientRect().height);
  // Any origin may get this, because the Content-Security-Policy already says which sites can be the parent.
  parent.postMessage({ type: "svix.iframe-resizer-height", payload: { height } }, "*");
}

if (parent !== window) {
  // With this class, the page is as tall as its content and not as its frame, so that the frame can also shrink.
  document.documentElement.classList.add("framed");
  new ResizeObserver(reportHeight).observe(document.documentElement);
}
