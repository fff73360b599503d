import { RuleTester } from '@typescript-eslint/rule-tester';
import plugin from '../../lib/eslint/index.js';
import { LIBRARY } from '../support/snippets.js';
import { compile } from './program.js';

const GLOBALS = `${LIBRARY}
  declare const device: GPUDevice, buffer: GPUBuffer, pool: import('gpu-ptr').PoolResource;
  type Owner = import('gpu-ptr').UniqueDevicePtr<Float32Array>;
  type Shared = import('gpu-ptr').SharedDevicePtr<Float32Array>;
  type View = import('gpu-ptr').DevicePtr<Float32Array>;
  declare const data: Float32Array<ArrayBuffer>, view: View, shared: Shared, outer: Owner[];
  declare const sharedHandle: import('gpu-ptr').SharedHandle<GPUTexture>;
  declare const texture: GPUTexture, pipeline: GPUComputePipeline, encoder: GPUCommandEncoder;
  declare const yes: boolean, no: boolean, items: number[], state: { kept?: unknown };
  declare function take(owner: Disposable): void;
  declare function draw(view: View): void;
  declare const source: ReadableStream<Uint8Array>, layout: GPUBindGroupLayout;
  declare const descriptor: GPUTextureDescriptor, formats: GPURenderBundleEncoderDescriptor;
  declare const tiles: InstanceType<typeof DeviceCache<string, { mesh: Owner }>>;
  declare function risky(): void;
  declare function fail(): never;`;

/**
 * The body of an async function that has the parameters `p` and `q`, or a whole module if it starts
 * with `// module`. `NEW` stands for a new owner. Each part that has to be reported is «marked». An
 * array adds the message of every report, and then the code that each suggestion gives.
 */
type Case = string | [code: string, messageId: string, ...suggested: string[]];

function expand(code: string): string {
  const text = code.replaceAll('NEW', 'makeUnique(device, data)');
  if (text.trimStart().startsWith('// module')) return text;
  return `export async function run(p: Owner, q: Owner): Promise<unknown> {\n${text}\nreturn; }`;
}

/** The line and column that follow a text. */
function endOf(text: string) {
  const lines = text.replace(/[«»]/g, '').split('\n');
  return [lines.length, lines.at(-1).length + 1];
}

/** Runs each case as a test. `usual` is the message of the cases that name none. */
export function testRule(id: string, usual: string, cases: Record<string, Case>) {
  const rule = (plugin as any).rules[id];
  const tests = Object.entries(cases).map(([name, given]) => {
    const [source, messageId = usual, ...suggested] = [given].flat();
    const suggestion = id === 'require-using' ? 'declare' : messageId === 'late' ? 'await' : 'move';
    const marked = expand(source);
    const errors = [...marked.matchAll(/«[^»]*»/g)].map(({ 0: part, index }, at) => {
      const [line, column] = endOf(marked.slice(0, index));
      const [endLine, endColumn] = endOf(marked.slice(0, index) + part);
      const suggestions = suggested[at]
        ? [{ messageId: suggestion, output: expand(suggested[at]) }]
        : [];
      return { messageId, line, column, endLine, endColumn, suggestions };
    });
    return { name, code: marked.replace(/[«»]/g, ''), errors, outputs: suggested.map(expand) };
  });
  const { parser, typeErrors } = compile(
    tests.flatMap(({ code, outputs }) => [code, ...outputs]),
    GLOBALS,
  );

  // A case with a misspelled name would have no types, and so would pass for a valid one.
  test('every case and every suggestion compiles', () => expect(typeErrors()).toEqual([]));

  new RuleTester({ languageOptions: { parser } }).run(id, rule, {
    valid: tests.filter(({ errors }) => !errors.length).map(({ name, code }) => ({ name, code })),
    invalid: tests
      .filter(({ errors }) => errors.length)
      .map(({ name, code, errors }) => ({ name, code, errors })),
  });
}
