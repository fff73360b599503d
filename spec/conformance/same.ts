/** Throws unless two values are the same as JSON. These checks also run where Jest does not. */
export function same(actual: unknown, expected: unknown) {
  const [got, wanted] = [actual, expected].map((value) => JSON.stringify(value));
  if (got !== wanted) throw new Error(`Got ${got}, not ${wanted}`);
}
