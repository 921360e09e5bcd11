// Lists what is wrong with a page's layout in a window of some width, one flaw a line.
width => {
  const flaws = new Set();
  if (document.documentElement.scrollWidth !== width) flaws.add(`it is ${document.documentElement.scrollWidth} pixels wide`);

  // A canvas blends colours of any syntax.
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const luminance = colours => {
    for (pen.fillStyle of colours) pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(c => c <= 10 ? c / 3295 : ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const backgrounds = element => element ? [...backgrounds(element.parentElement), getComputedStyle(element).backgroundColor] : [];

  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
  while (texts.nextNode()) {
    const text = texts.currentNode, element = text.parentElement;
    if (!text.data.trim() || !element.checkVisibility() || element.closest("svg")) continue;
    const behind = backgrounds(element), ratio = luminance([...behind, getComputedStyle(element).color]) / luminance(behind);
    if (Math.max(ratio, 1 / ratio) < 4.5) flaws.add(`too little contrast: ${text.data}`);
    // What is longer is a name or an address, which may have to be broken.
    for (const word of text.data.matchAll(/(?<=^|\s)[\w.,:%]{2,20}(?=\s|$)/g)) {
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      if (range.getClientRects().length > 1) flaws.add(`a broken word: ${word[0]}`);
    }
  }
  return [...flaws].join("\n");
}
