export const formatNumber = (value: number): string => value.toLocaleString("en");

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${formatNumber(count)} ${count === 1 ? one : many}`;
