export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;

export const counted = (count: number) => count.toLocaleString('en-US');

export const rounded = (value: number) =>
  value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

export function sizeName(bytes: number): string {
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return `${rounded(bytes / KiB ** power)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}
