import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';

/** The file and line, as a report writes them, of the fixture's line that ends in this comment. */
export function markedLine(fixture: string, mark = 'allocates'): string {
  const lines = readFileSync(join(__dirname, 'fixtures', fixture), 'utf8').split('\n');
  const index = lines.findIndex((line) => line.endsWith(`// ${mark}`));
  if (index < 0) throw new Error(`No line of ${fixture} is marked "${mark}".`);
  return `${basename(fixture)}:${index + 1}:`;
}
