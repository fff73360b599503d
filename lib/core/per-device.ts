/** State that is made on first use, and lives only as long as its device. */
export function perDevice<T>(create: (device: GPUDevice) => T): (device: GPUDevice) => T {
  const states = new WeakMap<GPUDevice, T>();
  return (device) => {
    let state = states.get(device);
    if (state === undefined) states.set(device, (state = create(device)));
    return state;
  };
}
