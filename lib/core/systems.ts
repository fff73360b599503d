/** Where memory lives, or the two places that a copy joins. Compare systems with `===`. */
export class System {
  protected constructor(readonly name: 'device' | 'host' | 'cross') {}
}

/** The system of a copy between the host and the device. */
export class CrossSystem extends System {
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

// There are exactly four systems. Their constructors are hidden from users, hence `Reflect`.

/** Memory that kernels can bind. */
export const deviceSystem = Reflect.construct(System, ['device']) as System;

/** Host arrays and pinned staging. */
export const hostSystem = Reflect.construct(System, ['host']) as System;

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
