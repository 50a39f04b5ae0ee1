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
    if (!cut) continue;
    cues += 1;
    if (!box?.previousElementSibling.matches('.scroll-cue:not([hidden])')) faults.push(`no cue: ${name}`);
    const label = [...part.querySelector('tbody tr:has(td)')?.querySelectorAll('th') ?? []].pop();
    if (box && label) {
      box.scrollLeft = box.scrollWidth;
      const left = box.getBoundingClientRect().left;
      if (label.getBoundingClientRect().right < left + 20) faults.push(`labels leave: ${name}`);
    }
  }
  return {faults, cues};
}
