// Runs in a loaded page. Returns its rendering errors, and its local links for the caller to check.
async () => {
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
  const errors = [];

  queryAll("details").forEach((details) => (details.open = true));
  queryAll(".toggle-hidden").forEach((toggle) => toggle.classList.remove("toggle-hidden"));
  // A resize animates the sidebars, and book.js marks overflowing elements one frame later.
  await Promise.allSettled(document.getAnimations().map((animation) => animation.finished));
  for (let frame = 0; frame < 4; frame++) await new Promise(requestAnimationFrame);

  for (const error of queryAll("mjx-assistive-mml :is(merror, mtext[mathcolor=red])"))
    errors.push(`maths error: ${error.textContent}`);
  for (const maths of queryAll("article .math:not(:has(mjx-container))"))
    errors.push(`maths not typeset: ${maths.textContent}`);
  for (const image of queryAll("img[src]"))
    if (!image.naturalWidth) errors.push(`broken image: ${image.src.slice(0, 200)}`);

  const article = document.querySelector("article");
  const prose = article.cloneNode(true);
  queryAll("pre, code, script, style, .math", prose).forEach((node) => node.replaceWith("…"));
  const markup = /\{[a-z:-]+\}[`…]|```|:::|\$\$|\$[^$\s]*[\\_^][^$]*\$|\([\w-]+\)=\s/g;
  for (const [text] of prose.textContent.matchAll(markup))
    errors.push(`unrendered markup: ${text}`);

  const getOverflow = (box) => box.scrollWidth - box.clientWidth;
  // The theme clips or scrolls its article box, so the document's width alone misses an overflow.
  for (const box of [document.documentElement, ...queryAll(".bd-article-container, article.bd-article")])
    if (getOverflow(box) > 1) errors.push(`horizontal overflow: ${box.tagName} is ${box.scrollWidth}px wide`);

  const getExcerpt = (node) => {
    const text = (node.querySelector(":scope > mjx-assistive-mml") ?? node).textContent;
    return text.replace(/\s+/g, " ").trim().slice(0, 60);
  };
  const clipsOverflow = (box) => getComputedStyle(box).overflowX !== "visible";
  const findClippingBox = (node) => {
    for (let box = node; box !== article; box = box.parentElement)
      if (clipsOverflow(box) && getOverflow(box) > 1) return box;
  };
  const hasScrollHint = (box) =>
    getComputedStyle(box).overflowX === "auto" &&
    getComputedStyle(box, "::before").content.includes("scroll");

  for (const equation of queryAll("article div.math > mjx-container")) {
    const box = findClippingBox(equation);
    if (box && !hasScrollHint(box)) errors.push(`equation is clipped: ${getExcerpt(equation)}`);
  }
  for (const maths of queryAll("article span.math")) {
    const formula = maths.querySelector("mjx-container") ?? maths;
    if (clipsOverflow(maths)) errors.push(`inline maths is a scroll container: ${getExcerpt(formula)}`);
    if (!maths.closest("table") && formula.getBoundingClientRect().right > article.getBoundingClientRect().right)
      errors.push(`inline maths is wider than its line: ${getExcerpt(formula)}`);
  }

  for (const table of queryAll("article table:has(tbody tr)")) {
    const box = findClippingBox(table);
    if (!box) continue;
    if (innerWidth >= 1280) errors.push(`table hides ${getOverflow(box)}px of its columns: ${getExcerpt(table)}`);
    if (!hasScrollHint(box)) errors.push(`table is clipped: ${getExcerpt(table)}`);
    const row = table.tBodies[0].rows[0];
    box.scrollLeft = box.scrollWidth;
    const boxRect = box.getBoundingClientRect();
    const labelRect = (row.querySelector("th:last-of-type") ?? row.cells[0]).getBoundingClientRect();
    if (labelRect.left < boxRect.left - 1) errors.push(`row labels scroll out of view: ${getExcerpt(table)}`);
    if (labelRect.right - boxRect.left > 0.75 * boxRect.width) errors.push(`row labels cover the table: ${getExcerpt(table)}`);
    box.scrollLeft = 0;
  }
  for (const table of queryAll("article table"))
    if (table.rows.length > 50 && !table.querySelector("th button"))
      errors.push(`long table has no sorting or filter: ${getExcerpt(table)}`);

  for (const slider of queryAll("article input[type=range]")) {
    const stepCount = Number(slider.max) + 1;
    const caption = slider.parentNode.querySelector(".frame:not([hidden])")?.textContent ?? "";
    const hasLabel = (slider.ariaLabel ?? "").includes(" ");
    if (!hasLabel || slider.list?.options.length !== stepCount || !caption.startsWith(`1 of ${stepCount}`))
      errors.push(`slider lacks a label, ticks or a count: ${caption}`);
  }

  const links = queryAll("a[href]").map((link) => link.href);
  return { errors, links: links.filter((link) => link.startsWith("file:")) };
}
