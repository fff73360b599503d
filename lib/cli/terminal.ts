// A page chooses its labels, its address and the names in its stacks. None of them may drive the terminal.

/** Control characters but for the line feed, and those that turn the direction of text. */
const UNPRINTABLE = /[^\P{Cc}\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** It writes them as JSON does, so JSON stays JSON. */
export function printable(text: string): string {
  return text.replace(
    UNPRINTABLE,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function print(text: string): void {
  console.log(printable(text));
}

/** Progress goes to the standard error, so that the report can be piped. */
export function progress(text: string): void {
  console.error(printable(text));
}
