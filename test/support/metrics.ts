/** The samples of a scrape, by `name{label=value,…}` with the labels sorted, or by name alone. */
export const seriesOf = (text) =>
  Object.fromEntries(
    [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels, value]) => [
      labels ? `${name}{${labels.replaceAll('"', "").split(",").sort()}}` : name,
      Number(value),
    ]),
  );
