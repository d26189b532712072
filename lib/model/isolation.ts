import { type Finding, finding } from '../../core/base/findings';
import { modelsOf } from './archives/served-archives';
import type { Model } from './model';

/** Finds what would need a network under network isolation. It reads the L1 construct, so a user's override counts. */
export function* isolationFindings({ cfnModel, served, runtime }: Model): Generator<Finding> {
  const { buildOptions, awsContainer } = runtime;
  if (cfnModel.enableNetworkIsolation !== true) return;
  if (!served.assets && buildOptions && !buildOptions.backends) {
    yield finding(
      'INSTALL_WITHOUT_NETWORK',
      {},
      'the archives are in a bucket, so a framework or requirement of theirs would be installed at load, and network isolation prevents that',
      'name them in Runtime.bundled({ backends, requirements })',
      'warning',
    );
  }
  const models = modelsOf(served);
  const [list] = models.flatMap(({ python }) => (python?.requirements.lines.length ? python.requirements.files : []));
  if (list && awsContainer && awsContainer.kind !== 'triton')
    yield finding(
      'INSTALL_WITHOUT_NETWORK',
      { file: list },
      "AWS's container installs this as it starts, which network isolation prevents",
      'use Runtime.bundled(), which puts it in the image',
      'warning',
    );
  for (const { isInBlock, ...place } of models.flatMap(({ code }) => code?.installsPackages ?? []))
    yield finding(
      'INSTALL_WITHOUT_NETWORK',
      place,
      'this runs pip, which network isolation prevents',
      'list the packages in a requirements.txt, which goes into the image',
      isInBlock ? 'warning' : 'error',
    );
}
