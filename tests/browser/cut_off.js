// The tables, equations and figures that are cut off without a cue, or lose their row labels.
async () => {
  document.querySelectorAll('details').forEach(fold => { fold.open = true; });
  await window.MathJax?.startup?.promise;
  for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
  const faults = [];
  if (document.documentElement.scrollWidth > innerWidth) faults.push('the page is too wide');
  let cues = 0;
  for (const part of document.querySelectorAll('article :is(table, div.math mjx-math, figure img)')) {
    const box = part.closest('.scroller'), name = (part.textContent || part.alt || 'an equation').trim().slice(0, 40);
    if (!part.checkVisibility()) continue;
    const edge = (box ?? part.closest('article')).getBoundingClientRect().right;
    const cut = part.getBoundingClientRect().right > edge + 2 || part.scrollWidth > part.clientWidth + 2 && part.matches('table');
    if (part.matches('img') && part.width < 0.5 * part.naturalWidth) faults.push(`shrunk: ${name}`);
    const spills = cell => cell.scrollWidth > cell.clientWidth + 2;
    if ([...part.querySelectorAll('td:first-child')].some(spills)) faults.push(`a label spills from its cell: ${name}`);
    if (!cut) continue;
    cues += 1;
    if (!box?.previousElementSibling.matches('.scroll-cue:not([hidden])')) faults.push(`no cue: ${name}`);
    if (!box || !part.matches('table')) continue;
    if (innerWidth > 1000 && /^Table \d/.test(box.ariaLabel)) faults.push(`a published table scrolls: ${name}`);
    const frame = () => box.getBoundingClientRect();
    const inView = (cell, left = frame().left) => {
      const text = document.createRange();
      text.selectNodeContents(cell);
      const place = text.getBoundingClientRect();
      return !cell.textContent.trim() || place.left >= left - 1 && place.right <= frame().right + 1;
    };
    for (const share of [0.5, 1]) {
      box.scrollLeft = share * (box.scrollWidth - box.clientWidth);
      const rows = [...part.querySelectorAll('tbody tr')];
      const labels = rows.flatMap(row => row.querySelector('th') ? [...row.querySelectorAll('th')] : [row.cells[0]]);
      if (!labels.every(cell => inView(cell))) faults.push(`labels are cut: ${name}`);
      const right = Math.max(...labels.filter(cell => cell.colSpan === 1).map(cell => cell.getBoundingClientRect().right));
      if (right > frame().left + 0.7 * frame().width) faults.push(`labels fill the box: ${name}`);
      for (const cell of part.querySelectorAll('thead th[colspan]:not(.pinned)')) {
        const place = cell.getBoundingClientRect(), room = Math.min(place.right, frame().right) - Math.max(place.left, right);
        if (room > cell.firstChild.offsetWidth + 40 && !inView(cell, right)) faults.push(`a heading is cut: ${name}`);
      }
    }
  }
  return {faults, cues};
}
