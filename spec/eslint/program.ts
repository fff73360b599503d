import { join } from 'node:path';
import ts from 'typescript';
import { parser } from 'typescript-eslint';

const OPTIONS: ts.CompilerOptions = {
  target: ts.ScriptTarget.ES2022,
  module: ts.ModuleKind.Node20,
  lib: ['lib.esnext.d.ts', 'lib.dom.d.ts'],
  types: [],
  strict: true,
};

/**
 * Compiles texts as modules of one program, since a program for each would take minutes. They see
 * the declarations in dist/, as a user's code does, and those of `globals`.
 */
export function compile(texts: string[], globals: string) {
  const names = new Map(texts.map((text, at) => [text, join(__dirname, `text-${at}.mts`)]));
  const contents = new Map([...names].map(([text, name]) => [name, text]));
  contents.set(join(__dirname, 'globals.d.ts'), globals);
  const host = ts.createCompilerHost(OPTIONS, true);
  host.readFile = (name) => contents.get(name) ?? ts.sys.readFile(name);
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
