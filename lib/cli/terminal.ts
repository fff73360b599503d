// A page chooses its labels, its address and the names in its stacks. None of them may drive the terminal.

import { printable } from '../core/errors.js';

export function print(text: string): void {
  console.log(printable(text));
}

/** Progress goes to the standard error, so that the report can be piped. */
export function progress(text: string): void {
  console.error(printable(text));
}
