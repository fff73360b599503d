/** `result` is what `conformance` in spec/conformance/browser.ts gave. It throws for a wrong byte. */
export function expectConformance(result) {
  expect(result.thrown).toBeUndefined();
  expect(result.errors).toEqual([]);
  expect(result.types).toContain('Float16Array');
}

/** `result` is what fixtures/leak.ts gave. Its code ran from `file`, whose text is `source`. */
export function expectLeakReport(result, file: string, source: string) {
  expect(result.thrown).toBeUndefined();
  expect(result).toMatchObject({ clean: [1, 2, 3], code: 'leak' });
  expect(result.growth).toContain('104 bytes per run, in 3 allocations');
  const sizes = Object.fromEntries(result.leaks.map((leak) => [leak.label, leak.byteLength]));
  expect(sizes).toEqual({ owner: 64, buffer: 32, texture: 8 });
  const lines = source.split('\n');
  for (const { label, stack } of result.leaks) {
    const line = 1 + lines.findIndex((text) => new RegExp(`push.*label: .${label}.`).test(text));
    const place = new RegExp(`${file}[^:\\s]*:${line}:`);
    expect(stack.split('\n')[0]).toMatch(place);
    expect(result.message).toMatch(new RegExp(`"${label}".*\\n +made at .*${place.source}`));
    expect(stack).not.toMatch(/\[native code\]|\(native|\(unknown/);
  }
  expect(result.message).not.toMatch(/\[native code\]|from (native|unknown)/);
}
