import { describeClass } from './classes.js';

/** Where memory lives, or the two places that a copy joins. Compare systems with `===`. */
export class System {
  protected constructor(readonly name: 'device' | 'host' | 'cross') {}
}

/** The system of a copy between the host and the device. */
export class CrossSystem extends System {
  declare readonly name: 'cross';

  private constructor(
    readonly from: System,
    readonly to: System,
  ) {
    super('cross');
  }

  /** The same pair in the other direction. */
  rotate(): CrossSystem {
    return this === hostToDevice ? deviceToHost : hostToDevice;
  }
}

describeClass(System, 'System', (system) =>
  system instanceof CrossSystem ? `${system.from.name} to ${system.to.name}` : system.name,
);

/** The type of {@link deviceSystem}. */
export type DeviceSystem = System & { readonly name: 'device' };

/** The type of {@link hostSystem}. */
export type HostSystem = System & { readonly name: 'host' };

// There are exactly four systems. Their constructors are hidden from users, hence `Reflect`.

/** Memory that kernels can bind. As a policy it means none, as `thrust::device` does. */
export const deviceSystem = Reflect.construct(System, ['device']) as DeviceSystem;

/** Host arrays and pinned staging. */
export const hostSystem = Reflect.construct(System, ['host']) as HostSystem;

/** @internal */
export const hostToDevice = Reflect.construct(CrossSystem, [
  hostSystem,
  deviceSystem,
]) as CrossSystem;

/** @internal */
export const deviceToHost = Reflect.construct(CrossSystem, [
  deviceSystem,
  hostSystem,
]) as CrossSystem;

/** @internal The system in which a copy from one system to another runs. */
export function systemBetween(from: System, to: System): System {
  if (from === to) return from;
  return from === hostSystem ? hostToDevice : deviceToHost;
}
