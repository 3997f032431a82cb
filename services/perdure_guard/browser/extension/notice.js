// The card in the page's corner that says what the guard did. It stays until it is closed.

const NOTICE_STYLE = `
  div { position: fixed; z-index: 2147483647; inset: 16px 16px auto auto; box-sizing: border-box;
    width: min(380px, 100vw - 32px); padding: 14px 44px 14px 16px; border-radius: 10px;
    border-left: 4px solid #f0b429; background: #1b1f27; color: #f2f4f8;
    font: 14px/1.45 system-ui, sans-serif; box-shadow: 0 8px 30px #0005; }
  p { margin: 4px 0 0; overflow-wrap: anywhere; color: #cfd5e0; }
  button { position: absolute; inset: 8px 8px auto auto; width: 28px; height: 28px; border: 0;
    background: none; color: inherit; font: 20px/1 system-ui; cursor: pointer; }
`;

let notice = null;

function showNotice(heading, text) {
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  notice?.remove();
  notice = element("perdure-notice");
  const close = element("button", { textContent: "×", ariaLabel: "Close" });
  close.addEventListener("click", () => notice.remove());
  const card = element("div", { role: "alert" });
  card.append(element("strong", { textContent: heading }), element("p", { textContent: text }), close);

  const style = new CSSStyleSheet();
  style.replaceSync(NOTICE_STYLE);
  const root = notice.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [style];
  root.append(card);
  document.documentElement.append(notice);
}
