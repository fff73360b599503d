/** An array that is yet to grow. Making a typed array costs more than a small operation. */
export const NO_NUMBERS: Float64Array = /* @__PURE__ */ new Float64Array(0);

/** A copy of a typed array with room for at least `length` numbers. It doubles, to amortize the cost. */
export function grown<A extends Float64Array | Int32Array>(array: A, length: number): A {
  const Type = array.constructor as new (length: number) => A;
  const larger = new Type(Math.max(length, 2 * array.length));
  larger.set(array);
  return larger;
}
