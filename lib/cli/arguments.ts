import { accessSync, constants, existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parseArgs } from 'node:util';

export interface CheckArguments {
  readonly url: string;
  readonly step: string | undefined;
  readonly seconds: number;
  readonly html: string | undefined;
  readonly json: string | undefined;
  readonly ignore: readonly string[];
  readonly strict: boolean;
  readonly browser: string | undefined;
}

const LACKS_SCHEME = /^(localhost|[\w.-]+:\d+|[\d.]+|[\w.-]+\.[a-z]+(?=\/))(\/|$)/i;

/** Throws for whatever would otherwise fail only after the page has been checked. */
export function checkArguments(args: string[]): CheckArguments {
  const text = { type: 'string' } as const;
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      ...{ step: text, seconds: text, html: text, json: text, browser: text },
      ignore: { ...text, multiple: true },
      strict: { type: 'boolean' },
    },
  });
  const { step, html, json, browser, ignore = [], strict = false } = values;
  const [url = ''] = positionals;
  if (positionals.length !== 1 || !/^(https?|file):\/\//i.test(url) || !URL.canParse(url)) {
    throw new Error(
      positionals.length === 1 && LACKS_SCHEME.test(url)
        ? `${JSON.stringify(url)} has no scheme. Write http://${url}, or https://.`
        : 'Give one address, as in: gpu-ptr check http://localhost:5173/',
    );
  }
  const seconds = Number(values.seconds ?? 6);
  if (!(seconds > 0 && seconds <= 86_400)) {
    throw new Error(
      `--seconds is ${JSON.stringify(values.seconds)}. Give a number above 0, and up to a day.`,
    );
  }
  for (const file of [step, browser]) {
    if (file !== undefined && !existsSync(file))
      throw new Error(`There is no file ${JSON.stringify(file)}.`);
  }
  if (html !== undefined && json !== undefined && resolve(html) === resolve(json))
    throw new Error('--html and --json name the same file. Give each its own.');
  for (const file of [html, json])
    if (file !== undefined) accessSync(dirname(resolve(file)), constants.W_OK);
  return { url, step, seconds, html, json, ignore, strict, browser };
}
