// WebGPU and gpu-ptr report most errors after the call has returned. They wait here until the
// queue is next idle, and are then blamed on the contender that ran last.

const errors: unknown[] = [];

export function reportLateError(error: unknown) {
  errors.push(error);
}

/** Throws the first error that has come since the last call. The rest usually follow from it. */
export function throwLateError() {
  if (errors.length > 0) throw errors.splice(0)[0];
}
