// Users' text on its way into the page: labels, paths and function names stay text, and stay short.

import { printable } from '../../../core/errors.js';

const MAX_LISTED = 3;

/** `text` as the content of an element, which is the only place for it. Its middle may be cut out. */
export function asText(text: string, maxLength: number): string {
  const half = maxLength >> 1;
  const cut = text.length > maxLength ? `${text.slice(0, half)}…${text.slice(-half)}` : text;
  return printable(cut).replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function labelText(label: string): string {
  return label ? asText(label, 60) : '<i>no label</i>';
}

/** The first few of `items` as HTML, and how many more there are. */
export function list(items: readonly string[], html: (item: string) => string): string {
  const rest = items.length - MAX_LISTED;
  const shown = items.slice(0, MAX_LISTED).map(html).join(', ');
  return rest > 0 ? `${shown} <i>and ${rest.toLocaleString('en-US')} more</i>` : shown;
}
