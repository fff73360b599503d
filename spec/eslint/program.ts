import { join } from 'node:path';
import ts from 'typescript';
import { parser } from 'typescript-eslint';
import { fileNameOf } from '../support/snippets.js';

const OPTIONS: ts.CompilerOptions = {
  target: ts.ScriptTarget.ES2022,
  module: ts.ModuleKind.Node20,
  lib: ['lib.esnext.d.ts', 'lib.dom.d.ts'],
  types: [],
  strict: true,
};

/**
 * Compiles texts as modules of one program, since a program for each would take minutes. They see
 * the declarations in dist/, as a user's code does, and those of `globals`. One that starts
 * with a file's name can be imported by that name.
 */
export function compile(texts: string[], globals: string) {
  const nameOf = (text: string, at: number) => fileNameOf(text) ?? `text-${at}.mts`;
  const names = new Map(texts.map((text, at) => [text, join(__dirname, nameOf(text, at))]));
  const contents = new Map([...names].map(([text, name]) => [name, text]));
  contents.set(join(__dirname, 'globals.d.ts'), globals);
  const host = ts.createCompilerHost(OPTIONS, true);
  host.readFile = (name) => contents.get(name) ?? ts.sys.readFile(name);
  host.fileExists = (name) => contents.has(name) || ts.sys.fileExists(name);
  const program = ts.createProgram([...contents.keys()], OPTIONS, host);

  return {
    parser: {
      meta: { name: 'one-program' },
      parseForESLint: (text: string, options: any) =>
        (parser as any).parseForESLint(text, {
          ...options,
          filePath: names.get(text),
          programs: [program],
        }),
    },
    typeErrors: () =>
      [...contents].flatMap(([name, text]) => {
        const file = program.getSourceFile(name);
        return [
          ...program.getSyntacticDiagnostics(file),
          ...program.getSemanticDiagnostics(file),
        ].map(({ messageText }) => `${ts.flattenDiagnosticMessageText(messageText, ' ')}: ${text}`);
      }),
  };
}
