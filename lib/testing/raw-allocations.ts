import { textureBytes } from '../core/texture-formats.js';
import { MADE_BY_LIBRARY } from '../device/device-buffer.js';
import { patch, type Method } from '../device/patch.js';
import { Holder, Memory, type Ledger } from './ledger.js';
import { stackAbove } from './stacks.js';

type Raw = GPUBuffer | GPUTexture;

/** Another library's frames can lie many deep between its `createBuffer` and the user's line. */
const STACK_DEPTH = 32;

const memories = new WeakMap<Raw, Memory>();
/** Filed weakly, since each function refers to its buffer. */
const followed = new WeakMap<Raw, { holder: Holder; stop: () => void }>();
const followedRefs = new Set<WeakRef<Raw>>();
const watches = new WeakMap<GPUDevice, { ledgers: Set<Ledger>; restore: (() => void)[] }>();

export function memoryOfRaw(raw: Raw): Memory {
  let memory = memories.get(raw);
  if (!memory) {
    memory = new Memory(raw.label, 'size' in raw ? raw.size : textureBytes(raw));
    memories.set(raw, memory);
  }
  return memory;
}

/** Counts a device's own `createBuffer` and `createTexture` calls, in those of `seeing` that asked. */
export function watch(device: GPUDevice, ledger: Ledger, seeing: () => Ledger[]): void {
  const wrap = (original: Method) =>
    function create(this: unknown, ...args: never[]): Raw {
      const raw = original.apply(this, args) as Raw;
      const ledgers =
        MADE_BY_LIBRARY in (args[0] as unknown as object) ? [] : watching(device, seeing());
      if (ledgers.length > 0) follow(raw, ledgers, stackAbove(create, STACK_DEPTH));
      return raw;
    };
  const state = watches.get(device) ?? {
    ledgers: new Set(),
    restore: ['createBuffer', 'createTexture'].map((name) => patch(device, name, wrap)),
  };
  watches.set(device, state);
  state.ledgers.add(ledger);
}

export function unwatch(device: GPUDevice, ledger: Ledger): void {
  const state = watches.get(device);
  if (!state?.ledgers.delete(ledger) || state.ledgers.size > 0) return;
  for (const restore of state.restore) restore();
  watches.delete(device);
}

export function watching(device: GPUDevice, ledgers: readonly Ledger[]): Ledger[] {
  return ledgers.filter((ledger) => watches.get(device)?.ledgers.has(ledger));
}

/** Holds a buffer or texture against these ledgers until it is destroyed. */
export function follow(raw: Raw, ledgers: Ledger[], stack: string): void {
  if (ledgers.length === 0) return;
  followed.get(raw)?.stop();
  const ref = new WeakRef(raw);
  const restore = patch(raw, 'destroy', (original) => () => {
    followed.get(raw)?.stop();
    return original.call(raw);
  });
  const stop = (): void => {
    setRawHeld(raw, false);
    followed.delete(raw);
    followedRefs.delete(ref);
    restore();
  };
  followed.set(raw, { holder: new Holder('raw', stack, ledgers), stop });
  followedRefs.add(ref);
  setRawHeld(raw, true);
}

/** While an owner answers for a buffer, whoever created it does not. */
export function setRawHeld(raw: Raw, held: boolean): void {
  const holder = followed.get(raw)?.holder;
  if (!holder) return;
  const memory = memoryOfRaw(raw);
  holder.hold(held ? memory : null);
  memory.countIn(held ? holder.ledgers : []);
}

/** Restores what only closed ledgers were following. */
export function dropClosed(): void {
  for (const ref of followedRefs) {
    const raw = ref.deref();
    const record = raw && followed.get(raw);
    if (!record) followedRefs.delete(ref);
    else if (!record.holder.ledgers.some(({ open }) => open)) record.stop();
  }
}
