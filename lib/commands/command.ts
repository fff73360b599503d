import type { PassEncoder } from './pass-encoder.js';

/** GPU work that has been checked and waits to be encoded. Short copies and fills need no such object. */
export interface Command {
  /** Whether it is a call on the command encoder itself, for which the compute pass has to end. */
  readonly outsidePass: boolean;
  encode(pass: PassEncoder): void;
}

/** A dispatch of a user's pipeline. It is kept until its submit is known to have succeeded. */
export interface UserCommand extends Command {
  /** Its name in an error. */
  readonly name: string;
  /** It is no longer needed, and may be used again for another. */
  recycle(): void;
}
