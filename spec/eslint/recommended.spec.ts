// Lints every snippet of the docs and of the library's comments. A line that is wrong on purpose ends
// in a comment that names the rule in parentheses, and no other line may be reported. The examples in
// docs/examples are linted by `npm run lint`.

import { Linter } from 'eslint';
import { defineConfig } from 'eslint/config';
import plugin from '../../lib/eslint/index.js';
import { comments, CONTEXT, pages, snippetsIn } from '../support/snippets.js';
import { compile } from './program.js';

const { recommended } = plugin.configs;
const RULES = Object.keys(recommended.rules);

const snippets = [...pages, ...comments].flatMap(({ path, text }) =>
  snippetsIn(text).map((code, at) => ({ path, number: at + 1, code })),
);
const { parser } = compile(
  snippets.map(({ code }) => code),
  CONTEXT,
);

/** The lines that say that they are wrong, each with its rule. */
const marksIn = (code: string) =>
  code.split('\n').flatMap((text) => {
    const comment = /\/\/.*/.exec(text)?.[0] ?? '';
    const named = RULES.filter((rule) => comment.includes(rule.replace(/.*\/(.*)/, '($1)')));
    return named.map((rule) => ({ rule, text }));
  });

test.each(snippets)('snippet $number of $path is reported only where it says so', ({ code }) => {
  const config: any = [{ languageOptions: { parser } }, recommended];
  const reports = new Linter().verify(code, config, 'snippet.mts').map((report) => ({
    rule: report.ruleId ?? report.message,
    text: code.split('\n')[report.line - 1],
  }));
  expect(reports).toEqual(marksIn(code));
});

test('the docs show a mistake for every rule', () => {
  const shown = snippets.flatMap(({ code }) => marksIn(code).map(({ rule }) => rule));
  expect(new Set(shown)).toEqual(new Set(RULES));
});

test('under another name for the plugin, its rules are reported and configured by that name', () => {
  const { code } = snippets.find(({ code }) => code.includes('(require-using)'));
  const lint = (rules = {}) => {
    const renamed = { plugins: { gpu: plugin }, extends: ['gpu/recommended'], rules };
    const config = defineConfig({ languageOptions: { parser } }, renamed);
    return new Linter().verify(code, config, 'snippet.mts').map(({ ruleId }) => ruleId);
  };
  expect([lint(), lint({ 'gpu/require-using': 'off' })]).toEqual([['gpu/require-using'], []]);
});

test('JavaScript files, which may have no types, are left alone', () => {
  expect(new Linter().verify('new Batch();', [recommended], 'config.mjs')).toEqual([]);
});

test('a TypeScript file that is parsed without types is refused, and not passed in silence', () => {
  expect(() => new Linter().verify('new Batch();', [recommended], 'main.ts')).toThrow(
    'requires type information',
  );
});
