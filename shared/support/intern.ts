// Lets equal JSON values be one object. Thousands of servers have the same node addresses, labels or pod template, and
// each would otherwise keep the copy that was parsed for it.

/** The pool starts anew once it has seen this much text, so it stays small however many values are unique. */
const MAX_POOLED_LENGTH = 512 * 1024;

const pool = new Map<string, unknown>();
let pooledLength = 0;

/** Returns the value, or an earlier one with the same JSON text. Neither may be changed afterwards. */
export function intern<Value>(value: Value): Value {
  if (typeof value !== "object") return value;
  const text = JSON.stringify(value);
  const earlier = pool.get(text);
  if (earlier !== undefined) return earlier as Value;
  if (pooledLength > MAX_POOLED_LENGTH) {
    pool.clear();
    pooledLength = 0;
  }
  pool.set(text, value);
  pooledLength += text.length;
  return value;
}
