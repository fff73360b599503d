// Writes docs/api/ from the built package: the reference, and reports of the public surface.

import { mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { Application } from 'typedoc';

const ENTRIES = {
  core: 'index',
  node: 'node/index',
  testing: 'testing/index',
  playwright: 'playwright/index',
};

const typedoc = await Application.bootstrapWithPlugins({
  entryPoints: Object.values(ENTRIES).map((entry) => `lib/${entry}.ts`),
  plugin: ['typedoc-plugin-markdown'],
  out: 'docs/api',
  router: 'module',
  readme: 'none',
  excludeInternal: true,
  excludeExternals: true,
  excludeProtected: true,
  disableSources: true,
  hidePageHeader: true,
  hideBreadcrumbs: true,
  useCodeBlocks: true,
  parametersFormat: 'table',
  interfacePropertiesFormat: 'table',
  classPropertiesFormat: 'table',
  typeDeclarationFormat: 'table',
  validation: { notExported: false },
});
const project = await typedoc.convert();
// An owner would otherwise repeat all of DevicePtr.
for (const member of Object.values(project.reflections)) {
  if (/^Device(Ptr|Owner)\./.test(member.inheritedFrom?.name)) project.removeReflection(member);
}
await typedoc.generateOutputs(project);

mkdirSync('docs/api/reports');
for (const [name, entry] of Object.entries(ENTRIES)) {
  const config = ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: resolve('.'),
      mainEntryPointFilePath: `dist/cjs/${entry}.d.ts`,
      newlineKind: 'lf',
      compiler: { tsconfigFilePath: 'docs/tsconfig.json' },
      apiReport: {
        enabled: true,
        includeForgottenExports: true,
        reportFileName: name,
        reportFolder: 'docs/api/reports',
        reportTempFolder: 'node_modules/.cache/api',
      },
    },
  });
  const options = {
    localBuild: true,
    typescriptCompilerFolder: resolve('node_modules/typescript'),
  };
  if (!Extractor.invoke(config, options).succeeded) process.exitCode = 1;
}
