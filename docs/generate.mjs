// Writes docs/api/ from the built package: the reference, and reports of the public surface.

import { mkdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { Application, Converter, DeclarationReflection, ReflectionKind } from 'typedoc';

const ENTRIES = {
  core: 'index',
  node: 'node/index',
  testing: 'testing/index',
  playwright: 'playwright/index',
};

// Each export of the core goes to the first page that has the start of its path in lib/.
const TOPICS = {
  'thrust-names': [
    ...['core/systems', 'algorithms/route', 'algorithms/swap', 'algorithms/uninitialized'],
    ...['owners/malloc', 'pointers/device-reference'],
  ],
  textures: ['textures/', 'owners/handle'],
  owners: ['owners/', 'lifetime/', 'core/buffer-usage', 'core/disposal'],
  copies: ['algorithms/'],
  errors: ['core/errors', 'core/reports'],
  pointers: ['pointers/', 'core/'],
  frames: ['queue/', 'compute/'],
  resources: ['memory/'],
  containers: ['containers/'],
  streams: ['streams/'],
};

function splitByTopic({ project }) {
  const core = project.getChildByName(['gpu-ptr']);
  for (const [topic, starts] of Object.entries(TOPICS)) {
    const page = new DeclarationReflection(topic, ReflectionKind.Module, project);
    project.registerReflection(page, undefined, undefined);
    project.addChild(page);
    for (const member of [...(core.children ?? [])]) {
      const { packagePath } = project.getSymbolIdFromReflection(member);
      if (!starts.some((start) => packagePath.startsWith(`lib/${start}`))) continue;
      core.removeChild(member);
      member.parent = page;
      page.addChild(member);
    }
  }
  if (core.children?.length) throw new Error(`No topic has ${core.children[0].name}.`);
  project.removeReflection(core);
}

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
typedoc.converter.on(Converter.EVENT_RESOLVE_BEGIN, splitByTopic);
const project = await typedoc.convert();
// An owner would otherwise repeat all of DevicePtr.
for (const member of Object.values(project.reflections)) {
  if (/^Device(Ptr|Owner)\./.test(member.inheritedFrom?.name)) project.removeReflection(member);
}
await typedoc.generateOutputs(project);

const rowOf = ({ name, children }) => {
  const values = children.filter((each) =>
    each.kindOf(ReflectionKind.SomeValue | ReflectionKind.Class),
  );
  return `| [${name}](${name}.md) | ${values.map((each) => `\`${each.name}\``).join(', ')} |`;
};
const isTopic = ({ name }) => name in TOPICS;
const pages = project.children.toSorted((a, b) => isTopic(b) - isTopic(a));
const intro = 'The pages that are named by topic are of `gpu-ptr` itself. Each has its types too.';
writeFileSync(
  'docs/api/README.md',
  [
    '# API reference',
    '',
    intro,
    '',
    '| Page | Exports |',
    '| --- | --- |',
    ...pages.map(rowOf),
    '',
  ].join('\n'),
);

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
