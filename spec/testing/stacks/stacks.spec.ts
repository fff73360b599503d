import { compileFunction } from 'node:vm';
import { BufferUsage } from 'gpu-ptr';
import { trackMemory } from 'gpu-ptr/testing';
import { stackAbove } from '../../../lib/testing/stacks/capture.js';
import { device, failure } from '../../support/device.js';
import { leak } from '../litter.js';

const ENGINE = `
  function upload() { return device.createBuffer({ size: 4, usage }); }
  return function descend(depth) { return depth > 0 ? descend(depth - 1) : upload(); };`;

const engine = () =>
  compileFunction(ENGINE, ['device', 'usage'], { filename: '/app/node_modules/engine/index.js' })(
    device,
    BufferUsage.VERTEX,
  );

test.each([0, 5, 500])("a report names the user's line under %i frames of an engine", (depth) => {
  using tracker = trackMemory({ device });
  const descend = engine();
  const loadsOne = () => leak(descend(depth));
  const loadsAnother = () => leak(descend(depth));
  [loadsOne, loadsAnother].forEach((load) => load());
  expect(tracker.live().map(({ stack }) => /at (\w+)/.exec(stack)[1])).toEqual([
    'loadsOne',
    'loadsAnother',
  ]);
  expect(() => tracker.assertNoLeaks()).toThrow(
    failure('leak', /made at \S*stacks\.spec\.ts.*through upload \(\S*engine\/index\.js:2:/s),
  );
});

test("with no frame of the user's, a report names the engine's", async () => {
  using tracker = trackMemory({ device });
  const made = Promise.resolve(0).then(engine());
  await new Promise((done) => setTimeout(done));
  leak(await made);
  expect(() => tracker.assertNoLeaks()).toThrow(failure('leak', /made at \S*engine\/index\.js:2:/));
});

test("an engine's frames are not the user's, although its source map leads out of node_modules", () => {
  const { prepareStackTrace } = Error;
  Error.prepareStackTrace = (_, sites) =>
    ['Error', ...sites].join('\n    at ').replaceAll('/app/node_modules/engine/', '/built/here/');
  using tracker = trackMemory({ device });
  try {
    leak(engine()(20));
  } finally {
    Error.prepareStackTrace = prepareStackTrace;
  }
  expect(() => tracker.assertNoLeaks()).toThrow(
    failure('leak', /made at \S*stacks\.spec.*\(\/built\/here\/\S+, in node_modules\/engine\)/s),
  );
});

test("a stack that is all an engine's gives the texture's size, and can be ignored by a frame", async () => {
  const source = `function upload(size) { return device.createTexture({ size, format: 'rg8unorm', usage: 4 }); }
    return function tick(size) { return upload(size); };`;
  const filename = '/app/node_modules/engine/ticker.js';
  const tick = compileFunction(source, ['device'], { filename })(device);
  const ignores = [
    [{ frame: 'at tick ' }],
    [{ frame: /engine.ticker/ }],
    [{ frame: 'other' }],
    [/tick/],
  ];
  const trackers = ignores.map((ignore) => leak(trackMemory({ device, ignore })));
  const made = [
    [64, 32],
    [8, 8, 6],
  ].map((size) => Promise.resolve(size).then(tick));
  await new Promise((done) => setTimeout(done));
  (await Promise.all(made)).forEach(leak);
  expect(trackers.map((tracker) => tracker.live().length)).toEqual([0, 0, 2, 2]);
  expect(() => trackers[2].assertNoLeaks()).toThrow(
    failure('leak', 'kind: texture, 64x32 rg8unorm, 8x8x6 rg8unorm, TEXTURE_BINDING'),
  );
  expect(trackers[2].toHtml()).toContain('64x32 rg8unorm');
});

describe.each([0, 3, 40])("the program's own helper, above %i frames of an engine,", (depth) => {
  const loaders = () => {
    const descend = engine();
    const allocate = () => leak(descend(depth));
    const loadMeshes = () => [allocate(), allocate()];
    const loadFont = () => allocate();
    return () => [loadMeshes(), loadFont()];
  };

  test('is reported once for each of its callers', () => {
    using tracker = trackMemory({ device });
    loaders()();
    const callers = tracker.live().map(({ stack }) => /at (\w+)/.exec(stack.split('\n')[1])[1]);
    expect(callers).toEqual(['loadMeshes', 'loadMeshes', 'loadFont']);
    expect(() => tracker.assertNoLeaks()).toThrow(
      failure(
        'leak',
        /in 2 leaks.*\n +made at (\S+)\n +called from (\S+)[^]*in 1 leak.*\n +made at \1\n +called from (?!\2)/,
      ),
    );
  });

  test('has a band for each of its callers in the memory report', () => {
    using tracker = trackMemory({ device });
    loaders()();
    const legend = /<ul class="legend">(.*?)<\/ul>/s.exec(tracker.toHtml())[1];
    expect(new Set(legend.match(/spec\.ts:\d+ from \S+spec\.ts:\d+/g)).size).toBe(2);
  });
});

test('a stack is the same whether a deep or a shallow one was captured before it', () => {
  const descend = engine();
  const first = () => leak(device.createBuffer({ size: 4, usage: BufferUsage.VERTEX }));
  const second = () => first();
  const third = () => second();
  using tracker = trackMemory({ device });
  for (const load of [third, third, () => leak(descend(40)), third]) load();
  const [one, two, , four] = tracker.live().map(({ stack }) => stack);
  expect([two, four]).toEqual([one, one]);
});

describe("other runtimes' stacks", () => {
  afterEach(() => jest.restoreAllMocks());

  /** Has stacks captured as by a runtime whose call sites have no offset. */
  function captureAs(frames: string[], line: number) {
    const site = { getFileName: () => 'app.js', getLineNumber: () => line };
    const sites = [{ ...site, getColumnNumber: () => 1 }];
    const usual = Error.prepareStackTrace;
    const spy = jest.spyOn(Error, 'captureStackTrace').mockImplementation((holder: any) => {
      const format = Error.prepareStackTrace;
      holder.stack = format === usual ? frames.join('\n') : format(holder, sites as any);
    });
    const stack = stackAbove(captureAs);
    spy.mockRestore();
    return stack;
  }

  test('are told apart by line and column', () => {
    const frames = ['    at a (app.js:1:1)', '    at b (app.js:2:1)'];
    expect(frames.map((frame, at) => captureAs([frame], at + 1))).toEqual(frames);
  });

  test('lose the frames of built-in functions', () => {
    const builtIn = ['forEach@[native code]', '    at map (native:1:11)', '    at run (unknown)'];
    expect(captureAs([...builtIn, 'load@app.js:3:1'], 3)).toBe('load@app.js:3:1');
  });
});
