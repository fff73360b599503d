/**
 * Lint rules for typescript-eslint, which find mistakes of ownership before the program runs.
 * @module gpu-ptr/eslint
 */

import { createRequire } from 'node:module';
import { noEscapingOwner } from './no-escaping-owner.js';
import { noUseAfterMove } from './no-use-after-move.js';
import { requireUsing } from './require-using.js';

// The type is spelled out, since ESLint's own types refuse those of typescript-eslint's rules.
interface Plugin {
  meta: { name: string; version: string; namespace: string };
  configs: {
    /** A flat config that makes every rule an error in TypeScript files. */
    recommended: { name: string; files: string[]; rules: Record<string, 'error'> };
  };
}

const { name, version } = createRequire(__filename)('gpu-ptr/package.json') as Plugin['meta'];

const rules = {
  'require-using': requireUsing,
  'no-use-after-move': noUseAfterMove,
  'no-escaping-owner': noEscapingOwner,
};

const recommended = {
  name: 'gpu-ptr/recommended',
  // The rules need types, which a project's JavaScript files often lack.
  files: ['**/*.{ts,tsx,mts,cts}'],
  plugins: {},
  rules: Object.fromEntries(Object.keys(rules).map((id) => [`gpu-ptr/${id}`, 'error' as const])),
};

// The namespace lets ESLint rename the rules of `recommended`, if the plugin is given another name.
const meta = { name, version, namespace: 'gpu-ptr' };
const configs = { recommended };
// Node finds the names that `import` may ask for by reading this assignment in the source.
module.exports = { meta, configs, rules };
const plugin = module.exports as Plugin;
recommended.plugins = { 'gpu-ptr': plugin };

// ESLint refuses two objects under one plugin name, so `import` and `require` have to give this one.
export = plugin;
