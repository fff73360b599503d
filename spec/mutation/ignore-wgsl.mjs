// Only a device can run WGSL, so the functions that return it are left to the tests on the device.

const isWgsl = (node) => node?.leadingComments?.some(({ value }) => value.trim() === 'wgsl');

function shouldIgnore({ node }) {
  const returnsWgsl =
    node.type === 'FunctionDeclaration' && isWgsl(node.body.body.at(-1)?.argument);
  return isWgsl(node) || returnsWgsl ? 'Only a device can run WGSL.' : undefined;
}

export const strykerPlugins = [{ kind: 'Ignore', name: 'wgsl', value: { shouldIgnore } }];
