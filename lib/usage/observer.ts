// Whatever reuses, moves or delays memory has the library _observe_ its device: wrap the methods through
// which work is recorded and submitted, on those instances alone. The methods go back once no observer
// is left and no unsubmitted encoder has a command.

import { unwatch, watch, type Token, type Watcher } from '../core/finalizer.js';
import type { DeviceState } from '../device/device-state.js';
import { InstancePatch, type Method } from '../device/patch.js';
import { encoders } from './observe-encoder.js';
import { CREATORS } from './observe-objects.js';
import { bundleEncoders } from './observe-pass.js';
import { queueWrappers } from './observe-queue.js';
import { activeRecording, Recording, type Interceptor, type Wrappers } from './recording.js';
import { recordOf } from './records.js';
import { clock } from './tracked.js';
import { UsageTracker } from './tracker.js';
import { UsageScope } from './usage-scope.js';

/** One reason to observe a device, until `end`. */
export class Observation implements Watcher {
  watchState: Watcher['watchState'] = null;
  #observer: Observer | null;

  /** It also ends if `token` is collected. */
  constructor(device: DeviceState, token?: Token) {
    this.#observer = device.get(Observer);
    this.#observer.retain();
    if (token) watch(token, this);
  }

  end(): void {
    const observer = this.#observer;
    this.#observer = null;
    unwatch(this);
    observer?.release();
  }

  onCollected(): void {
    this.end();
  }
}

export class Observer {
  /** Whether the device would be observed if no check were listening. */
  isNeededByProgram = false;
  readonly #device: DeviceState;
  readonly #tracker: UsageTracker;
  /** The open scopes, each with its recording for as long as that can be reached. */
  readonly #open = new Map<UsageScope, WeakRef<Recording>>();
  readonly #patches: InstancePatch[] = [];
  #count = 0;
  #since = 0;

  constructor(device: DeviceState) {
    this.#device = device;
    this.#tracker = device.get(UsageTracker);
    this.#tracker.onScopeClosed = (scope) => {
      this.#open.delete(scope);
      this.#stopIfUnneeded();
    };
    this.#tracker.beforeDelaying = () => this.checkWrappers();
    this.#addPatches(device.queue, queueWrappers(this.#tracker));
    this.#addPatches(device.raw, {
      ...CREATORS,
      createCommandEncoder: (original) => this.#creating(original, 'encoder'),
      createRenderBundleEncoder: (original) => this.#creating(original, 'render bundle'),
    });
  }

  retain(): void {
    if (++this.#count > this.#checkCount) this.isNeededByProgram = true;
    if (this.#tracker.isObserving) return this.checkWrappers();
    this.#tracker.isObserving = true;
    this.#tracker.hasSeenSubmit = this.#tracker.hasFreedUnrecorded = false;
    this.#since = clock.now++;
    for (const patch of this.#patches) patch.apply();
  }

  release(): void {
    this.#count--;
    this.#stopIfUnneeded();
  }

  /** Puts back any wrapper that is off. A test's spy that was there first takes it off with its own. */
  checkWrappers(): void {
    if (!this.#tracker.isObserving) return;
    for (const patch of this.#patches) {
      if (!patch.isOff) continue;
      patch.restore();
      patch.apply();
    }
  }

  /** The recording of a command encoder. One from before observing began may hold any command already. */
  recordingOf(encoder: GPUCommandEncoder): Recording {
    const known = recordOf(encoder);
    if (known instanceof Recording && (known.isFinished || activeRecording(encoder))) return known;
    const recording = this.record(encoder, 'encoder', encoder.label);
    recording.mayHaveUnseenPass = true;
    recording.scope.startCommand();
    recording.scope.addUnknown(clock.now++);
    return recording;
  }

  #addPatches(target: object, wrappers: Wrappers): void {
    const device = this.#device;
    for (const [name, wrap] of Object.entries(wrappers)) {
      if (!(name in target)) continue;
      const unlessOwn = (original: Method): Method => {
        const wrapper = wrap(original);
        return function (...args) {
          return (device.inOwnCall ? original : wrapper).apply(this, args);
        };
      };
      this.#patches.push(new InstancePatch(target, name, unlessOwn));
    }
  }

  #creating(original: Method, kind: UsageScope['kind']): Method {
    const record = (encoder: object, label = ''): unknown => this.record(encoder, kind, label);
    return function (...args) {
      const encoder = original.apply(this, args) as object;
      record(encoder, (args[0] as GPUObjectDescriptorBase | undefined)?.label);
      return encoder;
    };
  }

  /** Starts to observe an encoder. */
  record(encoder: object, kind: UsageScope['kind'], label: string): Recording {
    this.checkWrappers();
    const scope = new UsageScope(this.#tracker, kind, label);
    const recording = new Recording(encoder, scope, this.#since);
    interceptorOf(scope).install(encoder);
    if (kind === 'render bundle') scope.listener?.drawingBegan(encoder, scope);
    this.#open.set(scope, new WeakRef(recording));
    return recording;
  }

  /** A listener has one observation of its own. */
  get #checkCount(): number {
    return this.#tracker.listener ? 1 : 0;
  }

  #stopIfUnneeded(): void {
    const tracker = this.#tracker;
    if (this.#count > this.#checkCount || !tracker.withCommands.isEmpty) return;
    this.isNeededByProgram = false;
    if (this.#count > 0 || !tracker.isObserving) return;
    tracker.isObserving = false;
    tracker.noteReuse(null);
    // V8 undoes the latest addition to an object fastest.
    for (let at = this.#patches.length; at-- > 0;) this.#patches[at]!.restore();
    // Only empty encoders are left, and their submits will not be seen.
    for (const [scope, reference] of this.#open) {
      const encoder = reference.deref()?.encoder;
      if (encoder) interceptorOf(scope).uninstall(encoder);
      scope.close(true);
    }
  }
}

function interceptorOf({ kind }: UsageScope): Interceptor {
  return kind === 'encoder' ? encoders : bundleEncoders;
}
