// Tables that scroll, notebooks that save from the disk, search summaries, and the sidebar's place.
(() => {
  const WIDEST_LABELS = 0.4; // of the box: wider row labels wrap more tightly
  const WORDY = 32; // characters, from which a cell would stack up one word to a line

  // Row labels stay at the left while the rest of a table scrolls.
  function pinLabels(box) {
    const cells = [...box.querySelectorAll("tr > :is(th, :first-child)")];
    cells.forEach((cell) => cell.classList.remove("pinned"));
    box.classList.remove("tight");
    const row = box.querySelector("tbody tr:has(td)");
    if (!row || !overflows(box)) return;
    const table = row.closest("table"), last = [...row.querySelectorAll("th")].pop() ?? row.cells[0];
    const edge = (cell, side) => cell.getBoundingClientRect()[side] - table.getBoundingClientRect().left;
    box.classList.toggle("tight", edge(last, "right") > WIDEST_LABELS * box.clientWidth);
    const width = edge(last, "right");
    box.style.setProperty("--labels", `${width}px`);
    const labels = cells.filter((cell) => edge(cell, "right") <= width + 1).map((cell) => [cell, edge(cell, "left")]);
    for (const [cell, left] of labels) {
      cell.classList.add("pinned");
      cell.style.left = `${left}px`;
    }
  }

  // Column headings stay under the page's own header while a long table passes.
  function holdHeadings() {
    const bars = [...document.querySelectorAll(".bd-header, .bd-header-article")];
    const top = Math.max(0, ...bars.map((bar) => bar.getBoundingClientRect().bottom));
    for (const head of document.querySelectorAll("article thead")) {
      const table = head.parentElement.getBoundingClientRect();
      const shift = Math.min(top - table.top, table.height - 2 * head.offsetHeight);
      const held = shift > 0 && table.height > innerHeight / 2;
      head.classList.toggle("held", held);
      head.style.translate = held ? `0 ${shift}px` : "";
    }
  }

  const overflows = (box) => box.scrollWidth > box.clientWidth + 1;

  function watch(box) {
    const cue = document.createElement("p");
    cue.className = "scroll-cue";
    cue.textContent = "Scroll sideways for the rest →";
    box.before(cue);
    const fade = () => box.classList.toggle("more", box.scrollLeft + box.clientWidth < box.scrollWidth - 1);
    const refresh = () => {
      cue.hidden = !overflows(box);
      pinLabels(box);
      fade();
    };
    const observer = new ResizeObserver(refresh);
    [box, ...box.children].forEach((part) => observer.observe(part));
    new MutationObserver(refresh).observe(box, { childList: true, subtree: true }); // new rows may take the same room
    box.addEventListener("scroll", fade, { passive: true });
  }

  function wrap(element) {
    const box = Object.assign(document.createElement("div"), { className: "scroller", tabIndex: 0 });
    element.before(box);
    box.append(element);
  }

  // `address` is that of a notebook, which a script beside it holds.
  window.downloadNotebook = (address, name) => {
    window.saveNotebook = (text) => {
      const href = URL.createObjectURL(new Blob([text], { type: "application/x-ipynb+json" }));
      Object.assign(document.createElement("a"), { href, download: name }).click();
    };
    document.body.append(Object.assign(document.createElement("script"), { src: `${address}.js` }));
  };

  // Search results' summaries are fetched, which a page on the disk may not do.
  if (location.protocol === "file:") DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = false;

  addEventListener("DOMContentLoaded", () => {
    for (const cell of document.querySelectorAll("article table:not(.indextable) tbody :is(td, th)")) {
      cell.classList.toggle("wordy", cell.textContent.length > WORDY && !cell.querySelector("div"));
    }
    document.querySelectorAll("article .cell_output pre").forEach((text) => text.classList.add("scroller"));
    for (const cell of document.querySelectorAll("article th[colspan]:not(:has(span))")) {
      const text = document.createElement("span"); // which book.css keeps in view
      text.append(...cell.childNodes);
      cell.append(text);
    }
    addEventListener("scroll", holdHeadings, { passive: true });
    const wide = document.querySelectorAll("article :is(table, div.math, .cell_output > img)");
    [...wide].filter((element) => !element.closest(".scroller")).forEach(wrap);
    document.querySelectorAll(".scroller").forEach(watch);

    for (const link of document.querySelectorAll("a[href*='_sources/'][href$='.ipynb']")) {
      link.addEventListener("click", (click) => {
        click.preventDefault();
        window.downloadNotebook(link.href, link.pathname.split("/").pop());
      });
    }

    if (typeof Search !== "undefined") {
      const toText = Search.htmlToText; // makes the summary of a search result
      Search.htmlToText = (html, anchor) => toText(html.replace(/<details class="[^"]*\bhide\b.*?<\/details>/gs, ""), anchor);
    }

    const sidebar = document.querySelector(".bd-sidebar-primary");
    const current = sidebar?.querySelector("a.current");
    if (current) {
      const place = current.getBoundingClientRect().top - sidebar.getBoundingClientRect().top;
      sidebar.scrollTop += place - sidebar.clientHeight / 2;
    }
  });
})();
