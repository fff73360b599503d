import { testRule } from './cases.js';

/** A case whose one report is of a variable, and suggests `using` in place of its `const`. */
const declared = (code: string): [string, string, string] => [
  code,
  'undisposed',
  code.replace(/(?:const|let) «(\w+)»/, 'using $1'),
];

/** A function that borrows its input and gives a new owner. */
const LAYER = 'function layer(x: View) { const y = NEW; copy(x, y); draw(y); return y; }';

testRule('require-using', 'undisposed', {
  'an owner that the library only borrows is reported': declared(
    'const «a» = NEW; fill(a, 1); copy(a.add(1), view); return await a.read();',
  ),
  'so is one at the top of a module': declared('// module\nconst «a» = NEW; fill(a, 1);'),
  'so is a let': declared('let «a» = NEW; fill(a, 1);'),
  'so is one in a loop': declared('for (const i of items) { const «a» = NEW; fill(a, i); }'),
  'so is one in the resources of a dispatch': declared(
    'const «a» = NEW; dispatch(device, pipeline, [[a, view]], 1);',
  ),
  'so is one whose raw buffer is used': declared(
    'const «a» = NEW; encoder.clearBuffer(a.buffer); draw(a.view());',
  ),
  'so is one whose alias is never disposed': declared('const «a» = NEW; const b = a; fill(b, 1);'),
  'so is one in a callback that runs at once': declared(
    'const «a» = NEW; items.forEach((i) => { fill(a, i); });',
  ),
  'so is the result of move': declared('const «a» = p.move();'),
  'so is the result of share': declared('const «a» = p.share(); a.weak();'),
  'so is the result of lock': declared('const «a» = shared.weak().lock(); if (a) fill(a, 1);'),
  'so is an adopted buffer': declared(
    'const «a» = UniqueDevicePtr.adopt(device, buffer, Float32Array);',
  ),
  'so is an owner that is assigned to': declared(
    'const «a» = new UniqueDevicePtr<Float32Array>(); a.assign(p);',
  ),
  'so is either branch of a condition': declared('const «a» = yes ? NEW : no ? NEW : null;'),
  'a unique handle is reported': declared(
    'const «h» = UniqueHandle.adopt(device, texture); fill(texels(device, h), data); h.value.width;',
  ),
  'a shared handle is reported': declared('const «h» = SharedHandle.adopt(device, texture);'),
  'so is its clone': declared('const «h» = sharedHandle.clone();'),
  'so is a locked weak handle': declared('const «h» = sharedHandle.weak().lock();'),
  'a vector is reported': declared(
    'const «v» = new DeviceVector(pool, Float32Array); v.append(data); v.clear(); return v.read();',
  ),
  'a batch is reported': declared(
    'const «policy» = new Batch(device); using a = makeUnique(pool, data, { policy });',
  ),
  'a recordInto scope is reported': declared(
    'const «scope» = recordInto(device, encoder); fill(view, 0, scope);',
  ),
  'a mapping is reported': declared('const «m» = await p.mapAsync(); return m.array[0];'),
  'a subclass is reported': declared('class Mine extends Batch {} const «b» = new Mine(device);'),
  'so is one with a constructor': declared(`
    class Mine extends Batch { n: number; constructor() { super(device); this.n = 1; } }
    const «b» = new Mine();`),
  'a renamed import is reported': declared(
    `// module\nimport { makeShared as make } from 'gpu-ptr'; const «a» = make(device, data);`,
  ),
  'a namespace import is reported': declared(
    `// module\nimport * as gpu from 'gpu-ptr'; const Mine = gpu.Batch; const «b» = new Mine(device);`,
  ),
  "the result of the user's factory is reported": declared(
    'function make() { using x = NEW; return x.move(); } const «a» = make();',
  ),
  'so is that of an async factory with a local': declared(
    `async function make() { const x = NEW; fill(x, 1); await x.ready(); return x; }
     const «a» = await make();`,
  ),

  'a dropped owner gets a name': ['«NEW»;', 'dropped', 'using _owner = NEW;'],
  'the name is not one that is taken': [
    'const _owner = 1; await «p.mapAsync()»;',
    'dropped',
    'const _owner = 1; using __owner = await p.mapAsync();',
  ],
  'temporaries are dropped': [
    `await «NEW».read(); copy(«NEW», view); fill(view, 0, «new Batch(device)»);
     if («shared.weak().lock()») risky(); const { array } = await «p.mapAsync()»;`,
    'dropped',
  ],
  'using is not suggested where it would not compile': [
    'if (yes) «p.move()»; «q.mapAsync()»;',
    'dropped',
  ],
  'nor for a variable that it cannot replace': `
    let «a» = NEW; «a» = NEW; const n = 1, «b» = NEW; var «c» = NEW;
    switch (n) { case 1: const «d» = NEW; }`,
  'nor where it might dispose what is borrowed': 'const «a» = outer[0] ?? NEW; fill(a, 1);',
  'nor where it would free a view that is returned': [
    'const «a» = NEW; return a.view();',
    'outlived',
  ],
  'nor where it would destroy the texture of a view that is returned': [
    'const «h» = UniqueHandle.adopt(device, texture); return h.value.createView();',
    'outlived',
  ],
  'nor where it would free what a closure binds': [
    'const «a» = NEW; const group = bindGroup(device, pipeline, [a]); setTimeout(() => group);',
    'outlived',
  ],

  'an owner that goes to a view parameter is only lent': declared('const «a» = NEW; draw(a);'),
  'so is one that its own successor replaces': [
    `${LAYER} let h = layer(view); for (const i of items) «h» = layer(h); take(h);
     let once = NEW; «once» = layer(once); return once;`,
    'replaced',
  ],
  'an owner that is saved, moved or tidied may be replaced': `${LAYER}
    let a = NEW; for (const i of items) { const old = a; a = layer(a); old.dispose(); } take(a);
    let b = NEW; for (const i of items) { outer.push(b); b = layer(b); } take(b);
    let c = p; c = layer(c); take(c); let d = NEW; d = d.move(); take(d);
    using e = NEW; for (const i of items) e.assign(layer(e));
    return tidy(() => { let h = layer(view); for (const i of items) h = layer(h); return h; });`,
  'a method that only tidy calls needs no names': [
    `${LAYER} class Model {
       block(x: View) { return layer(layer(x)); } #head = (x: View) => layer(this.block(x));
       run() { return tidy(() => this.#head(view)); }
       both(x: View) { return layer(«layer(x)»); } other() { take(tidy(() => this.both(view))); take(this.both(view)); } }`,
    'dropped',
  ],
  'so is an intermediate result': [`${LAYER} using y = layer(«layer(view)»);`, 'dropped'],
  'so is one with a name': declared(`${LAYER} const «h» = layer(view); return layer(h);`),
  'so is one in a list of views': ['function sum(all: View[]) {} sum([«NEW», view]);', 'dropped'],
  'using is not suggested where the borrower keeps the view': [
    `class Mesh { constructor(readonly data: View) {} } function hold(v: View) { state.kept = v; }
     const «a» = NEW; new Set<View>().add(a); const «b» = NEW; hold(b);
     const «c» = NEW; return new Mesh(c);`,
    'outlived',
  ],
  'a parameter of an owner type, or a generic one, may take it':
    'function own(a: Owner) {} function same<T extends View>(a: T) { return a; } own(NEW); using a = same(NEW);',

  'tidy frees what is made inside': `${LAYER}
    using y = tidy(() => { const h = layer(view); items.forEach(() => draw(NEW)); return layer(layer(h)); });`,
  'and what is made by a function that only it calls': `${LAYER}
    function block(x: View, n: number): Owner { return n ? block(layer(x), n - 1) : layer(layer(x)); }
    const model = () => layer(block(view, 2)); using y = tidy(model), z = tidy(() => block(view, 1));`,
  'but not by one that is also called outside': [
    `${LAYER} const block = () => layer(«layer(view)»); using y = tidy(() => block()), z = block();`,
    'dropped',
  ],
  'nor by a callback that runs later': [
    'tidy(() => void setTimeout(() => draw(«NEW»)));',
    'dropped',
  ],
  'nor does it end a batch': declared(
    'tidy(() => { const «b» = new Batch(device); fill(view, 0, b); });',
  ),
  "tidy's result has to be disposed": declared(
    `${LAYER} const «y» = tidy(() => layer(layer(view)));`,
  ),
  'unless another tidy does that, or it is no new owner':
    'tidy(() => { const y = tidy(() => NEW); draw(y); }); const a = tidy(() => p), n = tidy(() => 1);',
  'what is kept has to be disposed': 'tidy(() => { const «a» = NEW; keep(a); draw(a); });',
  'and may be stored or returned':
    'tidy(() => { state.kept = keep(NEW); const a = NEW; keep(a); outer.push(a); });',
  "a user's own tidy is not ours": [
    '// module\nfunction tidy(f: () => void) { f(); } tidy(() => draw(«NEW»));',
    'dropped',
  ],

  'a texture is reported': declared(
    'const «t» = makeTexture(pool, descriptor); textureView(t); t.byteLength;',
  ),
  'a cache is reported': declared(
    'const «cache» = new DeviceCache<string, Owner>(pool as never); cache.has(""); cache.clear();',
  ),
  'so is each of its handles, but not the value that it owns': declared(
    'const «tile» = tiles.get("", () => ({ mesh: NEW })); draw(tile.value.mesh);',
  ),
  'so is a loaded one': declared(
    'const «tile» = await tiles.load("", async () => { const mesh = NEW; return { mesh }; });',
  ),
  'so is a found one': declared('const «tile» = tiles.find(""); if (tile) draw(tile.value.mesh);'),
  'a bundle is reported': declared(
    'const «scene» = new CachedBundle(device, formats, () => {}); scene.invalidate();',
  ),
  'a stream needs await using': [
    'const «s» = openStream(source); await s.copyTo(view);',
    'undisposed',
    'await using s = openStream(source); await s.copyTo(view);',
  ],
  'which is not suggested where it would not compile':
    'function peek() { const «s» = openStream(source); return s.position; }',

  'using disposes': 'using a = NEW; await using b = NEW; using c = await b.mapAsync();',
  'handles and vectors may be disposed, moved or released': `
    using a = UniqueHandle.adopt(device, texture), v = new DeviceVector(device, Uint8Array);
    const b = a.move(), c = b.move(), w = v.move(); c.release().destroy(); w.dispose();`,
  'a handle may own a pointer':
    'const a = NEW; using h = UniqueHandle.adopt(device, { a }, { deleter: (it) => it.a.dispose() });',
  'an owner that stays empty has nothing to leak':
    'const a = new UniqueHandle(); shared.sameOwner(new SharedDevicePtr()); return a.empty;',
  "a subclass's constructor may hand its instance on":
    'class Mine extends Batch { constructor() { super(device); take(this); } } new Mine();',
  'an alias may be the using one': 'const a = NEW; using b = a;',
  'finally may dispose': 'const a = NEW; try { risky(); } finally { a.dispose(); }',
  'one branch that disposes is enough': 'const a = NEW; if (yes) a.dispose();',
  'an alias may dispose': 'const a = NEW; let b; b = a; b?.[Symbol.dispose]();',
  'every way of emptying counts': `
    const a = NEW, b = NEW, c = NEW, d = NEW, e = NEW, f = NEW, g = NEW;
    take(a.move()); take(b.share()); c.release(); d.reset(); p.assign(e); f.swap(q);
    await g[Symbol.asyncDispose]();`,
  'an owner may be returned': 'const a = NEW, b = NEW; return yes ? a : { list: [b, NEW] };',
  'an owner may be stored': 'const a = NEW; state.kept = a; outer.push(NEW); state.kept ??= NEW;',
  'an owner may be passed on': 'const a = NEW, b = NEW; take(a); new Set([NEW, b]);',
  'an owner may go to a stack': `
    using stack = new DisposableStack(); const a = stack.use(NEW), b = NEW, c = NEW;
    stack.use(b); stack.defer(() => c.dispose()); stack.adopt(NEW, (it) => it.dispose());`,
  'owners in a collection may be disposed through it': `
    const list = [NEW, NEW], pair = { a: NEW }, [first] = [NEW], { b } = { b: NEW };
    for (const each of list) each.dispose(); pair.a.dispose(); take(first); take(b);`,
  'a closure keeps an owner': 'const a = NEW; function frame() { fill(a, 1); } setTimeout(frame);',
  'an outer variable keeps an owner': 'let a: Owner; function start() { a = NEW; }',
  'a promise may be awaited later': `
    const later = p.mapAsync(); using m = await later; q.mapAsync().then((it) => it.dispose());`,
  'a mapping may be disposed by its destructured method':
    'const { array, dispose } = await p.mapAsync(); dispose();',
  'a module may keep owners for good': `// module
    export const a = NEW; const b = NEW; export { b }; export default NEW;
    const c = NEW; const group = bindGroup(device, pipeline, [c]); export const get = () => group;`,
  'fields, defaults and yields keep owners': `
    class Mesh { a = NEW; constructor(readonly b = NEW) {} *each() { yield NEW; } }`,
  'ignoreLeak keeps an owner': 'const a = NEW; ignoreLeak(a);',
  "a subclass's own method may dispose": `
    class Mine extends Batch { end() { this.dispose(); } } const b = new Mine(device); b.end();`,
  'an owner that is looked up is borrowed': `
    const a = new Map<string, Owner>().get(''), b = outer.at(0), c = outer[0], d = p;
    function first() { return outer[0]; } const e = first(); first();`,
  'an owner from a cache is borrowed': `
    function cached() { const x = NEW; outer.push(x); return x; } const a = cached();
    let kept: Owner; const lazy = () => (kept ??= NEW); const b = lazy();
    function either(): Owner { return yes ? NEW : either(); } const c = either();`,
  'a function with no body may lend': '// module\ndeclare function get(): Owner; const a = get();',
  "a generic function's result is borrowed": `const a = await checkLeaks(() => p);
    function twice<T>(make: () => T) { make(); const b = make()!; }`,
  "a user's own Batch is not ours": `// module
    class Batch { dispose() {} [Symbol.dispose]() {} } class UniqueDevicePtr { move() { return this; } }
    const b = new Batch(); new UniqueDevicePtr().move();`,
  'views, weak pointers and attachments need no disposing':
    'const a = p.view(), b = shared.weak(), c = malloc(device, 4); attach(device);',
});
