export const bytesOf = (array: ArrayBufferView) =>
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength);

/** Throws at the first byte that differs. It needs no runner, and is quick on large arrays. */
export function assertSameBytes(actual: ArrayBufferView, expected: ArrayBufferView, what = 'data') {
  const [got, wanted] = [bytesOf(actual), bytesOf(expected)];
  if (got.length !== wanted.length) {
    throw new Error(`${what}: ${got.length} bytes, not ${wanted.length}`);
  }
  for (let at = sameWords(got, wanted) * 4; at < got.length; at++) {
    if (got[at] !== wanted[at]) {
      throw new Error(`${what}: byte ${at} is ${got[at]}, not ${wanted[at]}`);
    }
  }
}

/** How many words at the start of two arrays are known to be the same. */
function sameWords(a: Uint8Array, b: Uint8Array) {
  if ((a.byteOffset | b.byteOffset) % 4 !== 0) return 0;
  const [left, right] = [a, b].map(
    (each) => new Int32Array(each.buffer, each.byteOffset, a.length >>> 2),
  );
  let at = 0;
  while (at < left.length && left[at] === right[at]) at++;
  return at;
}

/** `pattern`, repeated or cut to `byteLength` bytes. */
export function repeated(pattern: Uint8Array, byteLength: number) {
  const bytes = new Uint8Array(byteLength);
  bytes.set(pattern.subarray(0, byteLength));
  for (let done = pattern.length; done < byteLength; done *= 2) bytes.copyWithin(done, 0, done);
  return bytes;
}

export const INTEGER_TYPES = [
  Uint8Array,
  Int8Array,
  Uint8ClampedArray,
  Uint16Array,
  Int16Array,
  Uint32Array,
  Int32Array,
];

export const NUMBER_TYPES: any[] = [...INTEGER_TYPES, Float32Array, Float64Array];
if ('Float16Array' in globalThis) NUMBER_TYPES.push(Float16Array);

export const BIGINT_TYPES: any[] = [BigInt64Array, BigUint64Array];
export const ALL_TYPES = [...NUMBER_TYPES, ...BIGINT_TYPES];
