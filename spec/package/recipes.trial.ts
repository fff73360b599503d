import { root } from '../support/child.js';
import { fileNameOf, pages, snippetsIn } from '../support/snippets.js';
import { serve, withPage } from './chromium.js';
import { Project } from './project.js';

const RESULTS = {
  three: [0, 255, 0, 255, 0, 255, 0, 255, 0, 255, 0, 255],
  onnx: [0, 2, 0, 4, 5],
  'ping-pong': [80, 8],
  pixels: [300, 1, 2, 3, 4, 5, 6, 7, 8],
  survive: [128, [2]],
  react: [1, 2],
  vue: [1, 2],
};

describe('the recipes', () => {
  const recipes = snippetsIn(pages.find(({ path }) => path === 'docs/recipes.md').text);
  const files = recipes.map((code) => `recipes/${fileNameOf(code)}`);
  const project = new Project([
    ...['three@0.188', '@types/three', 'onnxruntime-web@1.31', 'vue@3'],
    ...['react@19', 'react-dom@19', '@types/react@19'],
  ]);
  beforeAll(() => {
    recipes.forEach((code, at) => project.write(files[at], code));
    ['package/fixtures', 'support'].forEach((folder) => project.bring(folder));
    const page = './package/fixtures/recipes-page.mts';
    project.write('index.html', `<script type="module" src="${page}"></script>`);
    project.build();
  });

  test('compile under strict, and each has a result to meet', () => {
    const flags = '--noEmit --strict --skipLibCheck --target esnext --module preserve'.split(' ');
    flags.push('--types', '@webgpu/types');
    expect(project.run(`${root}/node_modules/.bin/tsc`, ...flags, ...files)).toBe('');
    expect(files).toEqual(Object.keys(RESULTS).map((name) => `recipes/${name}.ts`));
  });

  test('give the right results in Chromium', async () => {
    using server = await serve(project.folder, 'preview');
    await withPage(async (page) => {
      await page.goto(server.url);
      const results = {};
      for (const name of Object.keys(RESULTS)) {
        results[name] = await page.evaluate(`run('${name}')`).catch(String);
      }
      expect(results).toEqual(RESULTS);
    });
  });
});
