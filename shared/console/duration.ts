/** A length of time in at most two units, such as `3 min 20 s`. */
export function duration(ms: number): string {
  const seconds = Math.round(Math.abs(ms) / 1000);
  const inTwoUnits = (unit: number, name: string, smaller: number, smallerName: string) => {
    const rest = Math.floor((seconds % unit) / smaller);
    return `${Math.floor(seconds / unit)} ${name}${rest > 0 ? ` ${rest} ${smallerName}` : ""}`;
  };
  if (seconds >= 86_400) return inTwoUnits(86_400, "d", 3_600, "h");
  if (seconds >= 3_600) return inTwoUnits(3_600, "h", 60, "min");
  return seconds >= 100 ? inTwoUnits(60, "min", 1, "s") : `${seconds} s`;
}
