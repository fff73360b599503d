import { testRule } from './cases.js';

testRule('no-use-after-move', 'moved', {
  'a use after move is reported': 'take(p.move()); fill(«p», 1);',
  'so is one after share': 'using s = p.share(); await «p».read();',
  'so is one after release': 'p.release(); return «p».length;',
  'so is one after it was the source of assign': 'q.assign(p); copy(«p», q);',
  'so is a second move': 'take(p.move()); take(«p».move());',
  'so is one after dispose': ['p.dispose(); «p».view();', 'disposed'],
  'so is one after reset': ['p.reset(); fill(«p», 1);', 'disposed'],
  'so is one after the symbols of disposal': [
    'p[Symbol.dispose](); fill(«p», 1); await q[Symbol.asyncDispose](); fill(«q», 1);',
    'disposed',
  ],
  'assign does not undo dispose': ['p.dispose(); «p».assign(q);', 'disposed'],
  'a shared owner is covered': 'using a = shared.clone(); take(a.move()); take(«a».clone());',
  'a handle is covered': `using a = UniqueHandle.adopt(device, texture), b = a.move();
    «a».value; b.release(); texels(device, «b»);`,
  'a shared handle is covered': 'using a = sharedHandle.clone(); take(a.move()); «a».weak();',
  'a vector is covered': `using v = new DeviceVector(device, Float32Array), w = v.move();
    «v».append(data); take(w.move()); fill(«w», 1);`,
  'a type parameter is covered':
    'function f<T extends Owner>(a: T) { take(a.move()); «a».view(); }',
  'only the first use on a path is reported': 'take(p.move()); fill(«p», 1); fill(p, 2);',
  'an argument is used when the call runs': 'copy(«p», p.move());',
  'a resource of a dispatch is a use': 'take(p.move()); dispatch(device, pipeline, [«p»], 1);',
  'a binding is a use': `take(p.move()); const layout = pipeline.getBindGroupLayout(0);
    device.createBindGroup({ layout, entries: [{ binding: 0, resource: «p» }] });`,
  'a function that takes a view is a use': 'take(p.move()); draw(«p»);',
  'so is one that only uses the contents':
    'function clear(a: Owner) { fill(a, a.length); } take(p.move()); clear(«p»);',
  'to return or store it is a use':
    'take(p.move()); state.kept = «p»; take(q.move()); return { q: «q» };',
  'an alias is the same owner': 'const b = p, c = b; take(c.move()); fill(«p», 1);',
  'a cast is the same owner': 'take((p as Owner)!.move()); await «p»?.read();',
  'a property is followed':
    'class Mesh { #a = NEW; f() { using b = this.#a.move(); fill(«this.#a», 1); } }',
  'a move in one branch is enough': 'if (yes) take(p.move()); fill(«p», 1);',
  'an assign in one branch is not': 'take(p.move()); if (yes) p.assign(q); fill(«p», 1);',
  'an unrelated condition is no guard': 'yes && take(p.move()); if (no) fill(«p», 1);',
  'a case may fall through': 'switch (items[0]) { case 0: take(p.move()); case 1: fill(«p», 1); }',
  'a loop comes back to a move': 'for (const i of items) take(«p».move());',
  'a loop comes back to a use': 'while (yes) { fill(«p», 1); if (no) take(p.move()); }',
  'a loop comes back to a conditional move': 'for (const i of items) if (i) take(«p».move());',
  'a comparison outside the loop is no guard':
    'if (items[0] === 1) for (const i of items) take(«p».move());',
  'a move in the last turn counts after the loop':
    'for (const i of items) if (i === 3) take(p.move()); fill(«p», 1);',
  'await changes nothing': 'take(p.move()); await q.ready(); fill(«p», 1);',
  'finally runs after a return': 'try { return p.move(); } finally { fill(«p», 1); }',
  'catch may run after a move': 'try { take(p.move()); } catch { fill(«p», 1); }',
  'what follows finally is after it': [
    'try { risky(); } finally { p.dispose(); } fill(«p», 1);',
    'disposed',
  ],
  'a closure made after a move sees it': 'take(p.move()); return () => fill(«p», 1);',
  'a closure is checked on its own': 'return () => { take(p.move()); fill(«p», 1); };',
  'a move into a stack is a move':
    'using stack = new DisposableStack(); stack.use(p.move()); fill(«p», 1);',

  'a use may come first': 'fill(p, 1); const read = p.read(); p.dispose(); await read;',
  'a member is read before a later argument moves': 'console.log(p.length, p.move());',
  'an empty owner may be asked, and disposed': `
    take(p.move()); p.label; p.deleter; p.reset(); p.dispose(); p.dispose(); p.get(); p.empty;`,
  'assign refills': 'take(p.move()); p.assign(NEW); fill(p, 1);',
  'assign refills after its argument has moved': 'p.assign(p.move()); p.assign(p); fill(p, 1);',
  'assign refills on both branches':
    'p.reset(); if (yes) p.assign(q); else p.assign(NEW); fill(p, 1);',
  'assign refills in every case': `const k = yes ? 0 : 1; p.reset();
    switch (k) { case 0: p.assign(q); break; case 1: p.assign(NEW); } fill(p, 1);`,
  'swap refills either side': 'p.reset(); p.swap(q); fill(p, 1); q.reset(); p.swap(q); fill(q, 1);',
  'an alias refills': 'const b = p; p.reset(); b.assign(q); fill(p, 1);',
  'an alias that is picked at run time refills':
    'const b = yes ? p : q; p.reset(); b.assign(NEW); fill(p, 1);',
  'a closure refills': 'const refill = () => p.assign(NEW); p.reset(); refill(); fill(p, 1);',
  'a function refills':
    'function refill(a: Owner) { a.assign(NEW); } take(p.move()); refill(p); fill(p, 1);',
  'a holder refills what was read from it':
    'class Mesh { a = NEW; f() { const { a } = this; take(a.move()); risky(); fill(a, 1); } }',
  'any function may refill what was reset': 'take(p); p.reset(); risky(); fill(p, 1);',
  'another module may refill an export':
    '// module\nexport const a = NEW; using b = a.move(); risky(); fill(a, 1);',
  'a vector that is cleared is not empty of memory':
    'using v = new DeviceVector(device, Float32Array); v.clear(); v.shrinkToFit(); v.append(data);',
  'a holder refills': 'state.kept = p; take(p.move()); risky(); fill(p, 1);',
  'a method refills': `class Mesh { a = NEW; grow() { this.a.dispose(); this.make(); fill(this.a, 1); }
    make() { this.a = NEW; } }`,
  'a variable may get another owner': `
    p = p.move(); fill(p, 1); p.dispose(); [p, q] = [q, p]; fill(p, 1);
    p.dispose(); ({ p } = { p: NEW }); fill(p, 1);`,
  'a holder may be replaced':
    'let mesh = { a: p }; mesh.a.dispose(); mesh = { a: q }; fill(mesh.a, 1);',
  'a copy of a variable that changes is no alias':
    'const old = p; p = NEW; old.dispose(); fill(p, 1);',
  'nor is a copy of a property':
    'const mesh = { a: p }; const old = mesh.a; mesh.a = q; old.dispose(); fill(mesh.a, 1);',
  'each turn of a loop has its own variables': `
    for (const i of items) { using a = NEW; const b = a; fill(a, i); take(b.move()); }
    for (const a of outer) { fill(a, 1); a.dispose(); }
    for (const [, { a }] of new Map([[0, { a: p }]])) { fill(a, 1); a.dispose(); }
    for (q of outer) { fill(q, 1); q.dispose(); }`,
  'a variable with no value starts anew too':
    'for (const i of items) { let a; if (i) a = NEW; if (a) { fill(a, 1); a.dispose(); } }',
  'a loop may pass an owner from turn to turn': `let from = NEW;
    for (const i of items) { const to = NEW; copy(from, to); from.dispose(); from = to; }
    for (const i of items) { using to = NEW; copy(from, to); from.assign(to); } return from;`,
  'elements are not told apart':
    'for (const i of items) { fill(outer[i], 1); outer[i].dispose(); }',
  'a loop may refill': 'while (yes) { take(p.move()); p.assign(NEW); }',
  'a loop may end at the move':
    'for (const i of items) { fill(p, i); if (i) { take(p.move()); break; } }',
  'a loop may move in its last turn':
    'for (let i = 0; i < 4; i++) { fill(p, i); if (i === 3) take(p.move()); }',
  'so may a loop over a list': `
    for (const [at] of items.entries()) take(at === items.length - 1 ? p.move() : makeUnique(device, p));
    for (const i of items) { const isLast = i === items.at(-1); fill(q, i); if (isLast) q.dispose(); }`,
  'a property may be deleted':
    'const mesh: { a?: Owner } = { a: p }; mesh.a?.dispose(); delete mesh.a; return mesh.a;',
  'a flag may end a loop':
    'let done = false; while (!done) { fill(p, 1); if (yes) { take(p.move()); done = true; } }',
  'branches exclude each other': 'if (yes) take(p.move()); else fill(p, 1);',
  'so do related conditions': 'if (yes) take(p.move()); risky(); if (!yes) fill(p, 1);',
  'the new owner may be the flag': 'let b; if (yes) b = p.move(); if (!b) fill(p, 1);',
  'a test for emptiness guards': `if (yes) take(p.move()); if (!p.empty) fill(p, 1);
    if (no) q.reset(); if (q.get()) fill(q, 1);`,
  'a branch may leave': `if (yes) return p.move(); if (no) { p.dispose(); throw new Error(); }
    if (items[0]) { p.dispose(); fail(); } fill(p, 1);`,
  'a catch may dispose and throw': 'try { risky(); } catch (e) { p.dispose(); throw e; } return p;',
  'nothing throws after the last move of a try':
    'try { risky(); state.kept = p.move(); } catch { fill(p, 1); }',
  'a return through finally does not go on':
    'try { if (yes) return p.move(); } finally { risky(); } fill(p, 1);',
  'a closure that disposes runs later':
    'using stack = new DisposableStack(); stack.defer(() => p.dispose()); fill(p, 1);',
  'a closure may run after a refill': 'p.reset(); const f = () => fill(p, 1); p.assign(q); f();',
  'a stack does not empty what it is given':
    'using stack = new DisposableStack(); stack.use(p); state.kept = stack.move(); fill(p, 1);',
  'views and clones follow the memory': `const v = p.view(); take(p.move()); fill(v, 1);
    using b = shared.clone(); shared.dispose(); fill(b, 1);`,
  'an empty owner may be looked at': 'take(p.move()); console.log(p); take(p);',
  'a getter may give a new owner':
    'const from = { get next() { return NEW; } }; from.next.dispose(); from.next.view();',
  'a shadowing variable is another': 'p.dispose(); { using p = NEW; fill(p, 1); }',
  "a user's own move is not ours": `class UniqueDevicePtr { length = 0; move() {} }
    const a = new UniqueDevicePtr(); a.move(); a.length; return a;`,
  'Object.assign is not ours': 'Object.assign({}, p); fill(p, 1);',
});
