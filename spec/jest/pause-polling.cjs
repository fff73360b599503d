// While a promise of Dawn's is pending, Dawn polls with `setImmediate` as fast as the event loop turns.
// That takes a whole core from SwiftShader, which is doing the work that is awaited. So once a run of
// polls shows that the work is long, each further poll first sleeps for a moment.
const { runInThisContext } = require('node:vm');

function pausePolling() {
  const POLLS_BEFORE_PAUSING = 20;
  const PAUSE_MS = 0.2;
  // A poll that comes later than this after the last one is the start of a new wait.
  const GAP_MS = 0.1;
  const INSTALLED = Symbol.for('gpu-ptr.spec.pausePolling');

  if (globalThis[INSTALLED]) return;
  globalThis[INSTALLED] = true;
  const unchanging = new Int32Array(new SharedArrayBuffer(4));
  let [polls, last] = [0, 0];
  globalThis.setImmediate = new Proxy(setImmediate, {
    apply(original, self, args) {
      if (String(args[0]).includes('[native code]')) {
        polls = performance.now() - last < GAP_MS ? polls + 1 : 0;
        if (polls > POLLS_BEFORE_PAUSING) Atomics.wait(unchanging, 0, 0, PAUSE_MS);
        last = performance.now();
      }
      return Reflect.apply(original, self, args);
    },
  });
}

// Dawn sees Node's own global object, and not that of a test file's sandbox.
runInThisContext(`(${pausePolling})()`);
