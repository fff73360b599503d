/** Where memory lives, or the two places that a copy joins. Compare systems with `===`. */
export class System {
  protected constructor(readonly name: 'device' | 'host' | 'cross') {}

  /** @internal */
  static named(name: 'device' | 'host'): System {
    return new System(name);
  }
}

/** Memory that kernels can bind. */
export const deviceSystem: System = System.named('device');

/** Host arrays and pinned staging. */
export const hostSystem: System = System.named('host');

/** The system of a copy between the host and the device. */
export class CrossSystem extends System {
  static readonly #upward = new CrossSystem(hostSystem, deviceSystem);
  static readonly #downward = new CrossSystem(deviceSystem, hostSystem);

  private constructor(
    readonly from: System,
    readonly to: System,
  ) {
    super('cross');
  }

  /** @internal */
  static leaving(from: System): CrossSystem {
    return from === hostSystem ? CrossSystem.#upward : CrossSystem.#downward;
  }

  /** The same pair in the other direction. */
  rotate(): CrossSystem {
    return CrossSystem.leaving(this.to);
  }
}
