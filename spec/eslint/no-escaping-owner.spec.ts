import { testRule } from './cases.js';

/** A case whose one report is of an owner, and suggests `move()` there. */
const moved = (code: string, to = '$1.move()'): [string, string, string] => [
  code,
  'owner',
  code.replace(/«([^»]*)»/, to),
];

/** A case whose one report is of work that outlives the scope. */
const late = (code: string): [string, string] => [code, 'late'];

/** The same, where the work is returned and `await` is suggested. */
const awaited = (code: string): [string, string, string] => [
  code,
  'late',
  code.replace(/«([^»]*)»/, 'await $1'),
];

testRule('no-escaping-owner', 'dependent', {
  'a returned owner is reported': moved('using a = NEW; return «a»;'),
  'so is an await using one': moved('await using a = NEW; return await «a»;'),
  'so is a shared one': moved('using a = shared.clone(); return «a»;'),
  'so is a handle': moved('using a = UniqueHandle.adopt(device, texture); return «a»;'),
  'so is a shared handle': moved('using a = sharedHandle.clone(); state.kept = «a»;'),
  'so is a vector': moved('using a = new DeviceVector(device, Float32Array); return «a»;'),
  'so is its alias': moved('using a = NEW; const b = a; return «b»;'),
  'so is one in a branch': moved('using a = NEW; return yes ? «a» : null;'),
  'so is one in a try': moved('using a = NEW; try { return «a»; } finally { risky(); }'),
  'so is one in a literal': moved('using a = NEW; return { list: [1, «a»] };'),
  'so is a shorthand property': moved('using a = NEW; return { «a» };', 'a: a.move()'),
  'so is one in a field': moved(
    'class Mesh { a: Owner; constructor() { using a = NEW; this.a = «a»; } }',
  ),
  "so is one in the caller's object": moved(
    'function load(into: { a: Owner }) { using a = NEW; into.a = «a»; }',
  ),
  'so is one in an outer variable': moved('let b; { using a = NEW; b = «a»; } return b;'),
  'so is one in an outer array': moved(
    'for (const i of items) { using a = NEW; outer.push(«a»); }',
  ),
  'so is one in an outer map': moved(
    'const map = new Map(); { using a = NEW; map.set(0, «a»); } return map;',
  ),
  'so is the variable of a loop': moved('for (using a of outer) state.kept = «a»;'),
  'so is one in an outer stack': moved(
    'using stack = new DisposableStack(); { using a = NEW; stack.use(«a»); }',
  ),
  'so is one that a using stack holds': moved(
    'using stack = new DisposableStack(); const a = stack.use(NEW); return «a»;',
  ),
  'so is one that was given to it': moved(
    'await using stack = new AsyncDisposableStack(); const a = NEW; stack.use(a); return «a»;',
  ),
  'a local object that holds one is reported': [
    'using a = NEW; const result = { a }; return «result»;',
    'owner',
  ],
  'so is a local array': ['using a = NEW; const list = []; list.push(a); return «list»;', 'owner'],
  'so is an export': ['// module\nusing a = NEW; const b = a; export { «b» };', 'owner'],
  'move is not suggested for what may be null': [
    'using a = shared.weak().lock(); return «a»;',
    'owner',
  ],

  'a returned view is reported': 'using a = NEW; return «a.view()»;',
  'so is a view of a view': 'using a = NEW; const v = a.add(1); return «v.cast(Uint8Array).at(0)»;',
  'so is a stored view': 'using a = NEW; draw(a); state.kept = «a.subarray(0, 1)»;',
  'so is a view that a callback stores':
    'using a = NEW; items.forEach((i) => { state.kept = «a.add(i)»; });',
  'so is a view of the only shared owner': 'using a = makeShared(device, data); return «a.view()»;',
  'so is a view where only another return moves':
    'using a = NEW; if (yes) return a.move(); return «a.view()»;',
  'so is a mapping': 'using a = NEW; return «a.mapAsync()»;',
  'so is the raw buffer': 'using a = NEW; return «a.buffer»;',
  'so is a view of a vector, or its buffer':
    'using v = new DeviceVector(device, Float32Array); return [«v.view()», «v.buffer»];',
  "so is a handle's texture, or a view of that": `using h = UniqueHandle.adopt(device, texture);
    if (yes) return «h.value»; return [«h.value.createView()», «texels(device, h)»];`,
  'so is a handler that is stored as the scope ends':
    'using a = NEW; await a.ready(); state.kept = «() => fill(a, 1)»;',
  'so is a bind group': 'using a = NEW; return «bindGroup(device, pipeline, [a])»;',
  'so is a closure': 'using a = NEW; return «() => fill(a, 1)»;',
  'so is a declared function': 'using a = NEW; function step() { fill(a, 1); } return { «step» };',

  'so is a bind group in a field':
    'class Mesh { group: GPUBindGroup; constructor() { using a = NEW; this.group = «bindGroup(device, pipeline, [a])»; } }',
  'so is one in a collection': `const groups = new Map(); function make() { return NEW; }
    { using a = make(); const group = bindGroup(device, pipeline, [a]); groups.set(0, «group»); }`,
  "so is one of WebGPU's own": `using a = NEW, b = NEW;
    if (yes) return «device.createBindGroup({ layout, entries: [{ binding: 0, resource: a }] })»;
    state.kept = «device.createBindGroup({ layout, entries: [{ binding: 0, resource: { buffer: b.buffer } }] })»;`,
  'so is a stored view of a texture': `using t = makeTexture(pool, descriptor);
    state.kept = «textureView(t)»; return «t.value.createView()»;`,
  'so is a bundle that binds it':
    'using a = NEW; return «new CachedBundle(device, formats, (it) => it.setVertexBuffer(0, a.buffer))»;',
  'a bind group may be used within the scope, or follow a moved owner': `
    using a = NEW, b = NEW; const groups = [bindGroup(device, pipeline, [a])];
    state.kept = bindGroup(device, pipeline, [b]); outer.push(b.move());`,

  'a copy from a stream that is returned outlives the scope': awaited(
    'using w = NEW; return «copyStream(source, w)»;',
  ),
  'so does one into a view, although another branch waits': awaited(
    'using w = NEW; if (yes) return «copyStream(source, w.add(1))»; await w.ready();',
  ),
  'so does that of an open stream': awaited(
    'await using s = openStream(source); using w = NEW; return «s.copyTo(w)»;',
  ),
  'so does one that nothing waits for': late(
    `function start() { using w = NEW; return «copyStream(source, w)»; }
     await using w = NEW; await w.ready(); void «copyStream(source, w)»;`,
  ),
  'so does an async function that uses it after an await': awaited(
    `async function load(into: View) { const bytes = await view.read(); copy(bytes, into); }
     using w = NEW; return «load(w)»;`,
  ),
  'so does the callback of a promise': awaited(
    'using a = NEW; return «view.ready().then(() => a.read())»;',
  ),
  'whatever that callback waits for': late(
    'using a = NEW; void «device.lost.then(async () => { await a.read(); await a.ready(); })»;',
  ),
  'so does a timer': late(
    'using a = NEW; const v = a.view(); «setTimeout(() => fill(a, 1))»; «window.setInterval(() => draw(v))»;',
  ),
  'so does a timer that is given the owner, or is started by a promise or a loop': late(
    `using a = NEW; «setTimeout(draw, 1, a)»; items.forEach(() => «setTimeout(() => draw(a))»);
     return new Promise((done) => «setTimeout(() => done(fill(a, 1)))»);`,
  ),
  'a timer that the scope cancels is no escape':
    'using a = NEW; const id = setTimeout(() => fill(a, 1)); clearTimeout(id);',
  'tidy spares what it returns in a Map or a Set': `
    state.kept = tidy(() => new Map([['a', NEW]])); state.kept = tidy(() => new Set([NEW]));
    return tidy(() => { const all = new Map<string, Owner>(); all.set('a', NEW); return all; });`,
  'so does an animation frame': late(
    '// module\nusing a = NEW; function frame() { fill(a, 1); } «requestAnimationFrame(frame)»;',
  ),
  'work may be awaited': `using w = NEW; if (yes) return await copyStream(source, w);
    if (no) return await Promise.all(items.map((i) => copyStream(source, w.add(i))));
    const copying = copyStream(source, w); await new Promise((done) => setTimeout(() => done(fill(w, 1))));
    await copying.then(() => w.read());`,
  'a loop may wait for it in its next turn':
    'using w = NEW; let last; for (const i of items) { await last; last = copyStream(source, w); }',
  'a stream may wait for it as the scope ends':
    'using w = NEW; await using s = openStream(source); void s.copyTo(w);',
  'an async function may be done with it before its first await': `
    async function sum(of: View) { const values = await of.read(); return values[0]; }
    async function own(a: Owner) { using mine = a.move(); await mine.ready(); fill(mine, 1); }
    using a = NEW; return yes ? sum(a) : own(a);`,
  'later work may have an owner of its own, or need none': `using a = NEW, b = NEW;
    const mine = a.move(); setTimeout(() => mine.dispose()); return b.read().then((it) => it[0] + Number(b.empty));`,
  "a user's own timer may call back at once":
    'function setTimeout(f: () => void) { f(); } using a = NEW; setTimeout(() => fill(a, 1));',

  'what tidy frees may not be stored': [
    'tidy(() => { state.kept = «NEW»; const a = NEW; outer.push(«a»); const b = NEW; return «b.view()»; });',
    'tidied',
  ],
  'but it may be kept, returned or assigned': `using y = tidy(() => {
    state.kept = keep(NEW); const a = NEW, b = NEW, c = NEW; outer.push(keep(a), b); p.assign(c); return b; });`,
  'a using owner is no result for tidy': moved(
    'using y = tidy(() => { using a = NEW; return «a»; });',
  ),
  'nor a value for a cache': moved(
    'using tile = tiles.get("", () => { using a = NEW; return { mesh: «a» }; });',
  ),
  'a cache, a bundle and a stream end with their scope too': [
    `using c = new DeviceCache(pool as never), b = new CachedBundle(device, formats, () => {});
     await using s = openStream(source); return [«c», «b», «s»];`,
    'container',
  ],
  "a cache's handle may leave a function that the cache outlives":
    'using tile = tiles.find(""); return tiles.get("", () => ({ mesh: NEW }));',

  'an owner may be moved out': `using a = NEW, b = NEW, c = shared.clone();
    state.kept = a.move(); outer.push(b.move()); return c.clone();`,
  'what is read from it may leave':
    'using a = NEW; return [a.read(), a.length, a.at(0).get(), makeUnique(device, a), () => a.empty];',
  'so may what is read from a handle': `using h = UniqueHandle.adopt(device, texture);
    return [h.value.width, h.label, texels(device, h).read()];`,
  'so may a copy of its mapping': `using a = NEW, m = await a.mapAsync();
    const out = new Float32Array(4); out.set(m.array); return [out, m.array.slice()];`,
  'so may a view of what it was copied to': 'using a = NEW; return uninitializedCopy(a, view);',
  'so may a closure that names only its type or identity':
    'using a = NEW; return (b: typeof a, n: typeof a.length) => b === a;',
  'it may be a key': `const sizes = new WeakMap(), seen = new WeakSet();
    { using a = NEW; sizes.set(a, 1); seen.add(a); } return [sizes, seen];`,
  'a setter may move it': `class Mesh { set data(a: Owner) { take(a.move()); } }
    using a = NEW; const mesh = new Mesh(), v = a.view(); mesh.data = a; return [mesh, v];`,
  'a handler may use it while the scope waits':
    'using a = NEW; state.kept = () => fill(a, 1); await device.lost;',
  'a weak pointer may leave': 'using a = shared.clone(); return a.weak();',
  'an owner that is not using may leave': 'const a = NEW; state.kept = a.view(); return a;',
  'a view follows a moved owner':
    'using a = NEW; const v = a.view(); state.kept = v; return { v, owner: a.move() };',
  'a view follows an owner that a closure moves':
    'using a = NEW; const v = a.view(), pass = () => a.move(); return { v, owner: pass() };',
  'a view follows an owner that is moved out of a list':
    'using a = NEW; const v = a.view(); return { v, owners: [a].map((it) => it.move()) };',
  'a view follows an assigned owner': 'using a = NEW; const v = a.view(); p.assign(a); return v;',
  'a view follows what a function may move':
    'using a = NEW; const v = a.view(); take(a); return v;',
  'a view lives while another shared owner does': `using a = shared.clone(); state.kept = a.view();
    using b = makeShared(device, data); take(b.clone()); return b.view();`,
  'a raw buffer may outlive a deleter of the user': `
    using a = UniqueDevicePtr.adopt(device, buffer, Float32Array, { deleter() {} }); return a.get();`,
  'a released buffer may leave': 'using a = NEW; return a.release();',
  'an inner function may return it':
    'using a = NEW; const get = () => a; items.map((i) => a.add(i)).forEach(draw); draw(get());',
  'a generator may yield it': 'function* each() { using a = NEW; yield a; }',
  'it may be kept within its scope': `using a = NEW; const list = [a], pair = { a, n: 1 };
    list.push(a); let b; { b = a; } draw(b); return [list.length, pair.n];`,
  'it may be lent to a field for a while':
    'using a = NEW; state.kept = a; try { risky(); } finally { state.kept = null; }',
  'it may be lent to a collection for a while':
    'using a = NEW; outer.push(a); risky(); outer.pop();',
  'a stack may take it back': `using a = NEW, stack = new DisposableStack();
    stack.defer(() => delete state.kept); state.kept = a;`,
  'an outer variable may be used only inside': 'let b; { using a = NEW; b = a; draw(b); }',
  'a variable may hold another owner by the end':
    'using a = NEW; let b = a; draw(b); b = p; return b;',
  'a property may hold another owner by the end':
    'using a = NEW; const result = { a }; result.a = a.move(); return result;',
  'buffers may take turns': `using a = NEW; let [from, to] = [p, a];
    for (const i of items) [from, to] = [to, from]; return p;`,
  'a stack that is moved keeps its owners': `using stack = new DisposableStack();
    const a = stack.use(NEW); state.kept = a; return stack.move();`,
  'a stack may get it only on failure': `using stack = new DisposableStack(); const a = NEW;
    if (yes) return a; if (no) stack.use(a); else return a;`,
  "a stack that is the caller's keeps its owners":
    'function load(stack: DisposableStack) { return stack.use(NEW); }',
  "typed arrays and the user's own push copy what they need": `using a = NEW;
    class Queue { push(view: View) {} } state.kept = await a.read(); new Queue().push(a);`,
  "a user's own disposable is not ours": `class UniqueDevicePtr { [Symbol.dispose]() {} }
    using a = new UniqueDevicePtr(); return a;`,
});
